func.func @scale(%x: tensor<2x3xf32> {iree.abi.name = "x"}, %by: f32 {iree.abi.name = "by"}) -> tensor<2x3xf32> {
  %factors = flow.tensor.splat %by : tensor<2x3xf32>
  %y = arith.mulf %x, %factors : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

func.func @measure(%x: tensor<?x?xf32>) -> (tensor<?x?xf32> {iree.abi.name = "doubled"}, i64 {iree.abi.name = "columns"}) {
  %c1 = arith.constant 1 : index
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %count = arith.index_cast %columns : index to i64
  %y = arith.addf %x, %x : tensor<?x?xf32>
  return %y, %count : tensor<?x?xf32>, i64
}

func.func @nothing() {
  return
}
