import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { RtError } from "@rt/base";

/** Both src/ and dist/ lie directly in it. */
export const PACKAGE_FOLDER: string = join(import.meta.dirname, "..");

export const CACHE_ADVICE = "RT_CACHE_DIR chooses another place for rt's cache";

/** A container's user may have none. */
export function homeFolder(): string | undefined {
  try {
    return homedir() || undefined;
  } catch {
    return undefined;
  }
}

/** Where downloads and compiled modules are kept: RT_CACHE_DIR, or else `rt` in the user's cache folder. */
export function cacheFolder(): string {
  const { RT_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  if (RT_CACHE_DIR) return resolve(RT_CACHE_DIR);
  if (XDG_CACHE_HOME) return resolve(XDG_CACHE_HOME, "rt");
  const home = homeFolder();
  if (home) return resolve(home, ".cache/rt");
  throw new RtError("FAILED_PRECONDITION", `this user has no home folder to keep a cache in; ${CACHE_ADVICE}`);
}
