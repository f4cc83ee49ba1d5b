// Functions for the tests of the command line. Those on plain views take a tensor of any type.
func.func @echo(%value: !hal.buffer_view) -> !hal.buffer_view {
  return %value : !hal.buffer_view
}

func.func @swap(%first: !hal.buffer_view, %second: !hal.buffer_view) -> (!hal.buffer_view, !hal.buffer_view) {
  return %second, %first : !hal.buffer_view, !hal.buffer_view
}

func.func @storage(%buffer: !hal.buffer) -> !hal.buffer {
  return %buffer : !hal.buffer
}

func.func @numbers(%a: i32, %b: i64, %c: f32, %d: f64) -> (i32, i64, f32, f64) {
  return %a, %b, %c, %d : i32, i64, f32, f64
}

func.func @nothing() {
  return
}

func.func @list(%value: !hal.buffer_view) -> !util.list<?> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %seven = arith.constant 7 : i32
  %list = util.list.create %two : !util.list<?>
  util.list.resize %list, %two : !util.list<?>
  util.list.set %list[%zero], %seven : i32 -> !util.list<?>
  util.list.set %list[%one], %value : !hal.buffer_view -> !util.list<?>
  return %list : !util.list<?>
}

func.func @multiply(%x: tensor<2x2xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %product = arith.mulf %x, %y : tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}

func.func @traced(%x: tensor<2xi32>) -> tensor<2xi32> {
  flow.tensor.trace "seen" = [%x : tensor<2xi32>]
  return %x : tensor<2xi32>
}

// Its kernel never ends for an input of 1 or more.
func.func @spin(%start: tensor<1xi64>) -> tensor<1xi64> {
  %empty = tensor.empty() : tensor<1xi64>
  %result = linalg.map ins(%start : tensor<1xi64>) outs(%empty : tensor<1xi64>) (%first: i64, %unused: i64) {
    %zero = arith.constant 0 : i64
    %three = arith.constant 3 : i64
    %last = scf.while (%state = %first) : (i64) -> i64 {
      %goes_on = arith.cmpi ne, %state, %zero : i64
      scf.condition(%goes_on) %state : i64
    } do {
    ^body(%state: i64):
      %next = arith.muli %state, %three : i64
      scf.yield %next : i64
    }
    %sum = arith.addi %last, %first : i64
    linalg.yield %sum : i64
  }
  return %result : tensor<1xi64>
}

func.func @look_up(%table: tensor<4xf32>, %at: tensor<1xi64>) -> tensor<1xf32> {
  %empty = tensor.empty() : tensor<1xf32>
  %found = linalg.map ins(%at : tensor<1xi64>) outs(%empty : tensor<1xf32>) (%number: i64, %unused: f32) {
    %index = arith.index_cast %number : i64 to index
    %element = tensor.extract %table[%index] : tensor<4xf32>
    linalg.yield %element : f32
  }
  return %found : tensor<1xf32>
}
