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
