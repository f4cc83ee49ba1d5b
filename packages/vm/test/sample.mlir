// A host program with no kernels. The tests rely on its line numbers.
vm.module @sample {
  "vm.rodata"() <{sym_name = "table", mime_type = "text/plain", value = dense<[3, 5, 7, 11]> : tensor<4xi32>}> : () -> ()
  vm.global.i64 private mutable @total : i64

  vm.export @accumulate
  vm.func @accumulate(%count: i64) -> i64 {
    %zero = vm.const.i64.zero
    %one = vm.const.i64 1
    %three = vm.const.i64 3
    %table = vm.const.ref.rodata @table : !vm.buffer
    vm.br ^test(%zero : i64)
  ^test(%step: i64):
    %more = vm.cmp.lt.i64.s %step, %count : i64
    vm.cond_br %more, ^body, ^done
  ^body:
    %index = vm.and.i64 %step, %three : i64
    %entry = vm.buffer.load.i32 %table[%index] : !vm.buffer -> i32
    %wide = vm.ext.i32.i64.s %entry : i32 -> i64
    %old = vm.global.load.i64 @total : i64
    %new = vm.add.i64 %old, %wide : i64
    vm.global.store.i64 %new, @total : i64
    %next = vm.add.i64 %step, %one : i64
    vm.br ^test(%next : i64)
  ^done:
    %total = vm.global.load.i64 @total : i64
    vm.return %total : i64
  }

  vm.export @mixed
  vm.func @mixed(%a: i32, %b: i64, %c: i32, %d: f32) -> (f32, i32, i64, i32) {
    vm.return %d, %c, %b, %a : f32, i32, i64, i32
  }

  vm.export @outer
  vm.func @outer(%status: i32) -> i32 {
    %result = vm.call @inner(%status) : (i32) -> i32
    vm.return %result : i32
  }

  vm.func private @inner(%status: i32) -> i32 attributes {inlining_policy = #util.inline.never} {
    %quotient = vm.div.i32.s %status, %status : i32
    %sum = vm.add.i32 %quotient, %status : i32
    vm.return %sum : i32
  }
}
