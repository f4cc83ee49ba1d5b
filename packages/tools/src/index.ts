export { checkModule } from "./check/module.ts";
export { findNan, type FindNanOptions, type NanFinding } from "./inspect/find-nan.ts";
export type { TensorSummary } from "./inspect/summary.ts";
export { type KernelTime, kernelTimes } from "./profile/rows.ts";
export { formatKernelTable } from "./profile/table.ts";
export { formatTrace } from "./profile/timeline.ts";
