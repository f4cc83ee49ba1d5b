// For rt's own packages alone.
export { VmBuffer } from "./buffer.ts";
export {
  type CallFrame,
  type HostFunction,
  type HostModule,
  type I64,
  Suspension,
  type VmValue,
} from "./host-module.ts";
export { startContext } from "./context.ts";
export { defineHandle, Ref, VmObject } from "./ref.ts";
export { inspectModule } from "./inspect.ts";
export { VmList } from "./list.ts";
export { VmContext } from "./vm-context.ts";
export type { VmFunction } from "./vm-function.ts";
export { disassemble } from "./disassemble.ts";
