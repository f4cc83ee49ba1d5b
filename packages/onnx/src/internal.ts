// For @rt/compiler-bridge, which depends on an exact version of this package.
export { type ImportedModel, importModel, type ImportOptions } from "./model.ts";
