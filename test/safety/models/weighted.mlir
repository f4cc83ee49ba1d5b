// Adds the last four elements of a parameter that spans many pages.
util.global private @bias = #flow.parameter.named<"model"::"bias"> : tensor<16384xi32>

func.func @add_bias(%x: tensor<4xi32>) -> tensor<4xi32> {
  %bias = util.global.load @bias : tensor<16384xi32>
  %last = tensor.extract_slice %bias[16380] [4] [1] : tensor<16384xi32> to tensor<4xi32>
  %sum = arith.addi %x, %last : tensor<4xi32>
  return %sum : tensor<4xi32>
}
