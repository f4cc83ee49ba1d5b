// For @rt/compiler-bridge, which depends on an exact version of this package.
export type { ImportOptions, Signature } from "./inputs.ts";
export { describeModel, type ImportedModel, importModel } from "./model.ts";
