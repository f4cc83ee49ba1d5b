// For rt's own front ends, which depend on an exact version of this package.
export {
  check,
  checkAxis,
  checkBroadcastShapes,
  checkedSize,
  checkEqual,
  dependsOnCall,
  invalid,
} from "./build/checks.ts";
export * from "./build/control.ts";
export * from "./build/elementwise.ts";
export { constant, constantOfElements, hostElements, lazyConstant } from "./build/emit.ts";
export * from "./build/indexing.ts";
export * from "./build/layout.ts";
export * from "./build/quantization.ts";
export * from "./build/recurrent.ts";
export * from "./build/reductions.ts";
export * from "./build/sorting.ts";
export * from "./build/sources.ts";
export * from "./build/windows.ts";
export * from "./dtype.ts";
export { evaluate, numbersOf, scalarOf } from "./evaluate.ts";
export { callKernel } from "./fuse/call.ts";
export { type Dimension, Graph, type Origin, type TensorType, Value } from "./graph.ts";
export { isolate, type Isolation } from "./mlir/isolate.ts";
export { specialize } from "./mlir/specialize.ts";
export type { Combiner, Window } from "./operations.ts";
export { attendOnKernels, attendPlainly, type PagedOperands, type PagedResults } from "./paged-attention.ts";
export { type Explanation, explain, type Step, type TracedValue } from "./explain.ts";
export { Tracer } from "./tracing.ts";
export { type CudaSource, optimize, type ProgramOptions, writeProgram } from "./program.ts";
export type { FloatFunction } from "./scalar-functions.ts";
export type { Size } from "./sizes/formula.ts";
export * as size from "./sizes/index.ts";
