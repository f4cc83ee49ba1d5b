export { localSync, localTask } from "./device.ts";
export {
  type ArrayTypes,
  type KernelImport,
  kernelImport,
  type ParameterType,
  type ScalarTypes,
} from "./imports/define.ts";
export type { CpuOptions } from "./options.ts";
