export type { ParameterDescription, ParameterFormat } from "./formats/entry.ts";
export { parametersModule, type ParametersModuleOptions } from "./module/index.ts";
export type { LoadProgress } from "./module/progress.ts";
export { decodeNpy, encodeNpy, type HostArray, readNpy, writeNpy } from "./npy/npy.ts";
export {
  type ParameterFiles,
  type ParameterInfo,
  Parameters,
  type ParametersOptions,
  type ParameterSources,
  type ReadParameterOptions,
} from "./parameters.ts";
export { type NewParameter, writeParameters, type WriteParametersOptions } from "./write-parameters.ts";
