// A two-layer network that computes the exclusive or of each row of its input.
func.func @xor(%x: tensor<?x2xf32> {iree.abi.name = "pairs"}) -> tensor<?x1xf32> {
  %hidden_weights = arith.constant dense<[[1.0, 1.0], [1.0, 1.0]]> : tensor<2x2xf32>
  %hidden_bias = arith.constant dense<[0.0, -1.0]> : tensor<2xf32>
  %output_weights = arith.constant dense<[[1.0], [-2.0]]> : tensor<2x1xf32>
  %zero = arith.constant 0.0 : f32
  %first = arith.constant 0 : index
  %rows = tensor.dim %x, %first : tensor<?x2xf32>

  %hidden_room = tensor.empty(%rows) : tensor<?x2xf32>
  %bias = linalg.broadcast ins(%hidden_bias : tensor<2xf32>) outs(%hidden_room : tensor<?x2xf32>) dimensions = [0]
  %sums = linalg.matmul ins(%x, %hidden_weights : tensor<?x2xf32>, tensor<2x2xf32>) outs(%bias : tensor<?x2xf32>) -> tensor<?x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%hidden_room : tensor<?x2xf32>) -> tensor<?x2xf32>
  %hidden = arith.maximumf %sums, %zeros : tensor<?x2xf32>

  %output_room = tensor.empty(%rows) : tensor<?x1xf32>
  %start = linalg.fill ins(%zero : f32) outs(%output_room : tensor<?x1xf32>) -> tensor<?x1xf32>
  %y = linalg.matmul ins(%hidden, %output_weights : tensor<?x2xf32>, tensor<2x1xf32>) outs(%start : tensor<?x1xf32>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}
