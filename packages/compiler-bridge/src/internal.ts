// For rt's own packages and tests. Applications use the main entry.
export { digestFile } from "./cache/digest.ts";
export { obtainEntry } from "./cache/entry.ts";
export { ensureFolder } from "./cache/folder.ts";
export { GRAPH_FLAGS } from "./compile.ts";
export { cacheFolder } from "./folders.ts";
export { describeHostCpu } from "./host-cpu.ts";
export { PROGRAMS_FOLDER } from "./install/compiler.ts";
export type { Wheel } from "./install/download.ts";
export { installWheel } from "./install/wheel.ts";
export { type Argument, fixInputs, MAX_FIXING_LEVEL, needsMoreFixed } from "./onnx/fixings.ts";
export { runStep } from "./progress.ts";
export type { Explanation } from "@rt/graph/internal";
export { explainOnnx, listImportCalls } from "./inspect.ts";
export { addCudaKernels, compileCuda, cudaKernelsIdentity } from "./cuda-kernels.ts";
export { chooseKernels, type KernelChoice } from "./kernel-choice.ts";
export { resolveTargets } from "./targets.ts";
export { checkSource } from "./source.ts";
