// Hands the host one of its constants when it is called, and another as its context ends.
vm.module @farewell {
  vm.import private @host.hear(%words: !vm.buffer)
  vm.rodata private @hello dense<[1, 2, 3]> : tensor<3xi8>
  vm.rodata private @goodbye dense<[7, 8, 9]> : tensor<3xi8>
  vm.export @main
  vm.func @main() {
    %words = vm.const.ref.rodata @hello : !vm.buffer
    vm.call @host.hear(%words) : (!vm.buffer) -> ()
    vm.return
  }
  vm.export @__deinit
  vm.func @__deinit() {
    %words = vm.const.ref.rodata @goodbye : !vm.buffer
    vm.call @host.hear(%words) : (!vm.buffer) -> ()
    vm.return
  }
}
