// For rt's own packages alone.
export { startContext } from "./context.ts";
export { defineHandle } from "./ref.ts";
export { caller, LOCATED_IMPORTS } from "./call-sites.ts";
export { inspectModule, listCallSites } from "./inspect.ts";
export { VmContext } from "./vm-context.ts";
export type { VmFunction } from "./vm-function.ts";
export { disassemble } from "./disassemble.ts";
