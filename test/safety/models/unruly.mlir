// Writes a row in place, and does not check its index.
func.func @scatter(%grid: tensor<?x16xi32> {iree.abi.output = 0 : index}, %at: tensor<1x1xi32>, %values: tensor<1x16xi32>) -> tensor<?x16xi32> {
  %out = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true)
      ins(%values, %at : tensor<1x16xi32>, tensor<1x1xi32>) outs(%grid : tensor<?x16xi32>) {
  ^bb0(%new: i32, %old: i32):
    iree_linalg_ext.yield %new : i32
  } -> tensor<?x16xi32>
  return %out : tensor<?x16xi32>
}

// One workgroup whose time depends on its input; never ends for an odd number.
func.func @spin(%n: tensor<1xi64>) -> tensor<1xi64> {
  %init = tensor.empty() : tensor<1xi64>
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%n : tensor<1xi64>) outs(%init : tensor<1xi64>) {
  ^bb0(%from: i64, %unused: i64):
    %zero = arith.constant 0 : i64
    %two = arith.constant 2 : i64
    %k = arith.constant 6364136223846793005 : i64
    %end:2 = scf.while (%a = %from, %h = %two) : (i64, i64) -> (i64, i64) {
      %more = arith.cmpi ne, %a, %zero : i64
      scf.condition(%more) %a, %h : i64, i64
    } do {
    ^bb0(%a: i64, %h: i64):
      %less = arith.subi %a, %two : i64
      %m = arith.muli %h, %k : i64
      %x = arith.xori %m, %a : i64
      scf.yield %less, %x : i64, i64
    }
    linalg.yield %end#1 : i64
  } -> tensor<1xi64>
  return %r : tensor<1xi64>
}
