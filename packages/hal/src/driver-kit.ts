// `@rt/hal/driver`: all that a driver outside this repository needs, so that it depends on this one package.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

export { baseTable, loadAddon, Slot } from "@rt/base/internal";

/** Where a compiler finds `rt/driver.h` and the headers that it includes. */
export const INCLUDE_FOLDERS: readonly string[] = [
  join(import.meta.dirname, "../include"),
  join(dirname(createRequire(import.meta.url).resolve("@rt/base/package.json")), "include"),
];
