export { type Compiler, COMPILER_VERSION, findCompiler } from "./install/compiler.ts";
export type { Progress, WorkOptions } from "./progress.ts";
