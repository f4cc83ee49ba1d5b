// `@rt/vm/kit`: all that a VM module in TypeScript needs, so that it depends on this one package.
export { RtError } from "@rt/base";
export {
  borrow,
  checkLimits,
  checkRange,
  checkSize,
  invalidArgument,
  nextTurn,
  sliceIsOver,
  toRtError,
} from "@rt/base/kit";
export { VmBuffer } from "./buffer.ts";
export { Flatbuffer, type Table } from "./format/flatbuffer.ts";
export {
  type CallFrame,
  type HostFunction,
  type HostModule,
  type I64,
  Suspension,
  type VmValue,
} from "./host-module.ts";
export { VmList } from "./list.ts";
export { Ref, VmObject } from "./ref.ts";
