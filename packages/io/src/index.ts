export {
  decodeNpy,
  encodeNpy,
  type HostArray,
  type NewParameter,
  type ParameterDescription,
  type ParameterFormat,
  readNpy,
  writeNpy,
  writeParameters,
  type WriteParametersOptions,
} from "@rt/formats";
export { parametersModule, type ParametersModuleOptions } from "./module/index.ts";
export type { LoadProgress } from "./module/progress.ts";
export {
  type ParameterFiles,
  type ParameterInfo,
  Parameters,
  type ParametersOptions,
  type ParameterSources,
  type ReadParameterOptions,
} from "./parameters.ts";
