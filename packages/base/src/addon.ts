import { existsSync } from "node:fs";
import { join } from "node:path";
import { RtError, statusCodeOf } from "./errors.ts";

/** Makes the errors that native code throws. Each addon gets it from the base addon's table. */
export function nativeError(code: number, message: string): RtError {
  return new RtError(statusCodeOf(code), message);
}

/**
 * Loads `name`.node, the addon of the package in `packageFolder`. RT_NATIVE_VARIANT=asan or tsan picks a sanitized build.
 */
export function loadAddon<Exports>(packageFolder: string, name: string): Exports {
  const platform = `${process.platform}-${process.arch}`;
  if (platform !== "linux-x64") {
    throw new RtError("UNIMPLEMENTED", `rt has native code for linux-x64, but this machine is ${platform}`);
  }
  const variant = process.env.RT_NATIVE_VARIANT;
  const path = join(packageFolder, variant ? `build-${variant}` : "build", "Release", `${name}.node`);
  if (!existsSync(path)) throw new RtError("NOT_FOUND", `the addon ${path} is missing; build it with "pnpm build"`);
  const module = { exports: {} };
  process.dlopen(module, path);
  return module.exports as Exports;
}
