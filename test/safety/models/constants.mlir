// Gives copies of a constant of each kind: one in the module, a parameter, and one that an initializer computes.
// The tests put a list in the place of ELEMENTS.
util.global private @bias = #flow.parameter.named<"model"::"bias"> : tensor<16384xi32>
util.global private @inline = dense<ELEMENTS> : tensor<1024xi32>
util.global private @squares : tensor<16384xi32>

util.initializer {
  %bias = util.global.load @bias : tensor<16384xi32>
  %squares = arith.muli %bias, %bias : tensor<16384xi32>
  util.global.store %squares, @squares : tensor<16384xi32>
  util.return
}

func.func @copies(%short: tensor<1024xi32>, %long: tensor<16384xi32>) -> (tensor<1024xi32>, tensor<16384xi32>, tensor<16384xi32>) {
  %inline = util.global.load @inline : tensor<1024xi32>
  %bias = util.global.load @bias : tensor<16384xi32>
  %squares = util.global.load @squares : tensor<16384xi32>
  %first = arith.addi %short, %inline : tensor<1024xi32>
  %second = arith.addi %long, %bias : tensor<16384xi32>
  %third = arith.addi %long, %squares : tensor<16384xi32>
  return %first, %second, %third : tensor<1024xi32>, tensor<16384xi32>, tensor<16384xi32>
}
