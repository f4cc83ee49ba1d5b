// Reads one of its constants, and hands it to the host, when its context ends.
vm.module @farewell {
  vm.import private @witness.see(%text: !vm.buffer)
  vm.rodata private @text "the module's bytes are still here"

  vm.export @twice
  vm.func @twice(%x: i32) -> i32 {
    %y = vm.add.i32 %x, %x : i32
    vm.return %y : i32
  }

  vm.export @__deinit
  vm.func @__deinit() {
    %text = vm.const.ref.rodata @text : !vm.buffer
    vm.call @witness.see(%text) : (!vm.buffer) -> ()
    vm.return
  }
}
