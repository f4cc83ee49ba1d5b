import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { type Slot, toRtError } from "@rt/hal/driver";
import { startImportServer } from "./imports/start.ts";
import { addon } from "./native.ts";

const EMBEDDED_PREFIX = "embedded:";

/** As in IREE, `embedded:` or the extension `.sos` marks a library that needs no other, and that rt loads itself. */
export function addPlugin(device: Slot, name: string): void {
  const hasPrefix = name.startsWith(EMBEDDED_PREFIX);
  const path = resolve(hasPrefix ? name.slice(EMBEDDED_PREFIX.length) : name);
  try {
    if (/\.[cm]?[jt]s$/.test(path)) return addon().addScriptPlugin(device.id, startImportServer(path));
    addon().addLibraryPlugin(device.id, readFileSync(path), hasPrefix || path.endsWith(".sos") ? undefined : path);
  } catch (error) {
    throw toRtError(error).withContext(`while loading the plugin ${path}`);
  }
}
