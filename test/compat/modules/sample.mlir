// Small, yet it uses most of `hal`: dispatches, fills, copies, constants, a global, transients and a read-back.
util.global private mutable @total = dense<0> : tensor<4xi32>

// x * x + y, in two dispatches.
func.func @square_add(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %square = arith.mulf %x, %x : tensor<3xf32>
  %kept = util.optimization_barrier %square : tensor<3xf32>
  %sum = arith.addf %kept, %y : tensor<3xf32>
  return %sum : tensor<3xf32>
}

// x between two runs of -7.
func.func @surround(%x: tensor<4xi32>) -> tensor<8xi32> {
  %c2 = arith.constant 2 : index
  %value = arith.constant -7 : i32
  %border = flow.tensor.splat %value : tensor<8xi32>
  %result = flow.tensor.update %x, %border[%c2] : tensor<4xi32> -> %border as tensor<8xi32>
  return %result : tensor<8xi32>
}

// Adds x * [1, 10, 100, 1000] to the total of earlier calls, and gives the total's last element.
func.func @accumulate(%x: tensor<4xi32>) -> i32 {
  %c3 = arith.constant 3 : index
  %weights = arith.constant dense<[1, 10, 100, 1000]> : tensor<4xi32>
  %kept = util.optimization_barrier %weights : tensor<4xi32>
  %before = util.global.load @total : tensor<4xi32>
  %weighted = arith.muli %x, %kept : tensor<4xi32>
  %after = arith.addi %before, %weighted : tensor<4xi32>
  util.global.store %after, @total : tensor<4xi32>
  %last = tensor.extract %after[%c3] : tensor<4xi32>
  return %last : i32
}

func.func @negate(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %negated = arith.negf %x : tensor<?x?xf32>
  return %negated : tensor<?x?xf32>
}
