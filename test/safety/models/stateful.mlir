// A running total, kept on the device.
util.global private mutable @total = dense<0> : tensor<4xi32>

func.func @accumulate(%x: tensor<4xi32>) -> tensor<4xi32> {
  %before = util.global.load @total : tensor<4xi32>
  %after = arith.addi %before, %x : tensor<4xi32>
  util.global.store %after, @total : tensor<4xi32>
  return %after : tensor<4xi32>
}
