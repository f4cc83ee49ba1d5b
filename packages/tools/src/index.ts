export { checkModule } from "./check/module.ts";
export { formatKernelTable, formatTrace, type KernelTime, kernelTimes } from "./profile.ts";
