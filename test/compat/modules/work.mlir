// Takes as many steps of a generator for each element as that element says, from the seed 1.
func.func @spin(%steps: tensor<?xi32>) -> tensor<?xi32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%steps : tensor<?xi32>) {
  ^bb0(%count: i32):
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %factor = arith.constant 31 : i32
    // A negative count never ends, since the step's lowest 31 bits are compared with it.
    %low_bits = arith.constant 0x7fffffff : i32
    %last:2 = scf.while (%step = %zero, %state = %one) : (i32, i32) -> (i32, i32) {
      %low = arith.andi %step, %low_bits : i32
      %goes_on = arith.cmpi ne, %low, %count : i32
      scf.condition(%goes_on) %step, %state : i32, i32
    } do {
    ^bb0(%step: i32, %state: i32):
      %scaled = arith.muli %state, %factor : i32
      %next_state = arith.addi %scaled, %step : i32
      %next_step = arith.addi %step, %one : i32
      scf.yield %next_step, %next_state : i32, i32
    }
    linalg.yield %last#1 : i32
  } -> tensor<?xi32>
  return %result : tensor<?xi32>
}

func.func @gather(%table: tensor<4xi32>, %places: tensor<2xi32>) -> tensor<2xi32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%places : tensor<2xi32>) {
  ^bb0(%place: i32):
    %index = arith.index_cast %place : i32 to index
    %value = tensor.extract %table[%index] : tensor<4xi32>
    linalg.yield %value : i32
  } -> tensor<2xi32>
  return %result : tensor<2xi32>
}
