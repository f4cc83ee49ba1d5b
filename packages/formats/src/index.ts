export { decodeNpy, encodeNpy, type HostArray, readNpy, writeNpy } from "./npy/npy.ts";
export type { ParameterDescription } from "./parameters/entry.ts";
export type { ParameterFormat } from "./parameters/table.ts";
export { type NewParameter, writeParameters, type WriteParametersOptions } from "./parameters/write.ts";
