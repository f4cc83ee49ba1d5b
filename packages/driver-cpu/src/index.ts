export { localSync, localTask } from "./device.ts";
export type { CpuOptions } from "./options.ts";
