// Tests for `rt check`. Those whose names start with "bad" must fail.
module @suite {
  util.global private mutable @runs = 0 : i32

  func.func private @count_run() {
    %one = arith.constant 1 : i32
    %before = util.global.load @runs : i32
    check.expect_false(%before) : i32
    util.global.store %one, @runs : i32
    return
  }

  func.func @good_equal() {
    func.call @count_run() : () -> ()
    %x = util.unfoldable_constant dense<[1, 2]> : tensor<2xi32>
    check.expect_eq_const(%x, dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
    check.expect_all_true(%x) : tensor<2xi32>
    return
  }

  func.func @good_near() {
    func.call @count_run() : () -> ()
    %x = util.unfoldable_constant dense<[1.0, 2.0]> : tensor<2xf32>
    check.expect_almost_eq_const(%x, dense<[1.00005, 2.0]> : tensor<2xf32>) : tensor<2xf32>
    check.expect_almost_eq_const(%x, dense<[1.0, 2.1]> : tensor<2xf32>, atol 0.0, rtol 0.1) : tensor<2xf32>
    return
  }

  func.func @bad_values() {
    %zero = util.unfoldable_constant 0 : i32
    %x = util.unfoldable_constant dense<[1, 0]> : tensor<2xi32>
    check.expect_true(%zero) : i32
    check.expect_all_true(%x) : tensor<2xi32>
    check.expect_eq_const(%x, dense<[1, 5]> : tensor<2xi32>) : tensor<2xi32>
    return
  }

  func.func @bad_near() {
    %x = util.unfoldable_constant dense<[1.0, 2.0]> : tensor<2xf32>
    check.expect_almost_eq_const(%x, dense<[1.0, 2.001]> : tensor<2xf32>) : tensor<2xf32>
    return
  }
}
