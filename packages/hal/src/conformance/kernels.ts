/**
 * The kernels that the suite dispatches. Compile them with `iree-compile --compile-mode=hal-executable` and the flags of
 * the device. Each workgroup writes one element, whatever its size.
 *
 * `scale_add` gives `output[x] = input[x] * constants[0] + constants[1]`. `write_ids` puts the bytes `x, y, z, 1` in
 * `output[z][y][x]`, whose numbers of columns and rows are its constants.
 */
export const KERNEL_SOURCE: string = `
#binary = #hal.pipeline.layout<constants = 2, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>
#unary = #hal.pipeline.layout<constants = 2, bindings = [#hal.pipeline.binding<storage_buffer>]>

hal.executable.source public @conformance {
  hal.executable.export public @scale_add ordinal(0) layout(#binary)
      count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  hal.executable.export public @write_ids ordinal(1) layout(#unary)
      count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {
    hal.return %x, %y, %z : index, index, index
  }
  builtin.module {
    func.func @scale_add() {
      %factor = hal.interface.constant.load layout(#binary) ordinal(0) : i32
      %addend = hal.interface.constant.load layout(#binary) ordinal(1) : i32
      %input = hal.interface.binding.subspan layout(#binary) binding(0) alignment(4) : memref<1048576xi32>
      %output = hal.interface.binding.subspan layout(#binary) binding(1) alignment(4) : memref<1048576xi32>
      %x = hal.interface.workgroup.id[0] : index
      %value = memref.load %input[%x] : memref<1048576xi32>
      %scaled = arith.muli %value, %factor : i32
      %result = arith.addi %scaled, %addend : i32
      memref.store %result, %output[%x] : memref<1048576xi32>
      return
    }
    func.func @write_ids() {
      %columns = hal.interface.constant.load layout(#unary) ordinal(0) : i32
      %rows = hal.interface.constant.load layout(#unary) ordinal(1) : i32
      %output = hal.interface.binding.subspan layout(#unary) binding(0) alignment(4) : memref<1048576xi32>
      %x = hal.interface.workgroup.id[0] : index
      %y = hal.interface.workgroup.id[1] : index
      %z = hal.interface.workgroup.id[2] : index
      %width = arith.index_castui %columns : i32 to index
      %height = arith.index_castui %rows : i32 to index
      %place = affine.apply affine_map<()[x, y, z, w, h] -> ((z * h + y) * w + x)>()[%x, %y, %z, %width, %height]
      %ids = affine.apply affine_map<()[x, y, z] -> (x + y * 256 + z * 65536 + 16777216)>()[%x, %y, %z]
      %result = arith.index_cast %ids : index to i32
      memref.store %result, %output[%place] : memref<1048576xi32>
      return
    }
  }
}
`;
