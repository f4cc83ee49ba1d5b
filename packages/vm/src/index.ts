export { BufferRef, VmBuffer } from "./buffer.ts";
export { type CallOptions, Context, type ContextOptions } from "./context.ts";
export type { Attributes, BytecodeVersion, Dependency } from "./format/definition.ts";
export type { ScalarType } from "./format/signature.ts";
export {
  type CallFrame,
  type HostFunction,
  type HostModule,
  type I64,
  Suspension,
  type VmValue,
} from "./host-module.ts";
export { ListRef, VmList } from "./list.ts";
export { type FunctionInfo, type ImportInfo, Module, type ModuleOptions } from "./module.ts";
export { Ref, VmObject } from "./ref.ts";
export type { Value } from "./values.ts";
