// In a group of one rank, each collective gives back what it was sent.
func.func @main(%x: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>) {
  %zero = arith.constant 0 : index
  %whole = flow.channel.default : !flow.channel
  %part = flow.channel.split %whole, %zero, %zero : !flow.channel -> !flow.channel
  %square = arith.muli %x, %x : tensor<4xi32>
  %a = tensor.empty() : tensor<4xi32>
  %sum = flow.collective.all_reduce sum, si32, %a, %square, %whole : (tensor<4xi32>, tensor<4xi32>, !flow.channel) -> %a as tensor<4xi32>
  %more = arith.addi %sum, %x : tensor<4xi32>
  %b = tensor.empty() : tensor<4xi32>
  %all = flow.collective.all_gather si32, %b, %more, %part : (tensor<4xi32>, tensor<4xi32>, !flow.channel) -> %b as tensor<4xi32>
  %c = tensor.empty() : tensor<4xi32>
  %dealt = flow.collective.all_to_all si32, %c, %all, %whole : (tensor<4xi32>, tensor<4xi32>, !flow.channel) -> %c as tensor<4xi32>
  %d = tensor.empty() : tensor<4xi32>
  %share = flow.collective.reduce_scatter maximum, si32, %d, %x, %whole : (tensor<4xi32>, tensor<4xi32>, !flow.channel) -> %d as tensor<4xi32>
  return %sum, %all, %dealt, %share : tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>
}
