export { gpuDriver } from "./driver.ts";
export { checkElf, isElf } from "./elf.ts";
export type { Vendor } from "./vendor.ts";
