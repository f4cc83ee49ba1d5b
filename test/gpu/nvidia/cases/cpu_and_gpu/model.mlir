// A value goes from the GPU to the CPU and back, and each computes on it.
module attributes {stream.topology = #hal.device.topology<links = [(@gpu -> @cpu = {transparent_access = true}), (@cpu -> @gpu = {transparent_access = true})]>} {
  func.func @main(%x: tensor<32768xf32> {iree.abi.affinity = #hal.device.promise<@gpu>}) -> (tensor<32768xf32> {iree.abi.affinity = #hal.device.promise<@gpu>}) {
    %square = arith.mulf %x, %x : tensor<32768xf32>
    %on_cpu = flow.tensor.transfer %square : tensor<32768xf32> to #hal.device.promise<@cpu>
    %double = arith.addf %on_cpu, %on_cpu : tensor<32768xf32>
    %on_gpu = flow.tensor.transfer %double : tensor<32768xf32> to #hal.device.promise<@gpu>
    %result = arith.subf %on_gpu, %x : tensor<32768xf32>
    return %result : tensor<32768xf32>
  }
}
