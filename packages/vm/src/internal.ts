// For rt's own packages and for VM modules. Applications use the main entry.
export { type NativeRange, VmBuffer } from "./buffer.ts";
export {
  type CallFrame,
  type HostFunction,
  type HostModule,
  type I64,
  Suspension,
  type VmValue,
} from "./host-module.ts";
export { Ref, VmObject } from "./ref.ts";
export { Flatbuffer, type Table } from "./format/flatbuffer.ts";
export { type FunctionDetails, inspectModule, type ModuleDetails, type RodataDetails } from "./inspect.ts";
export { VmList } from "./list.ts";
export { VmContext } from "./vm-context.ts";
export type { VmFunction } from "./vm-function.ts";
export { disassemble, type DisassemblyOptions } from "./disassemble.ts";
