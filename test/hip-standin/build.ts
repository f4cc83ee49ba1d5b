import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ensureFolder } from "@rt/compiler-bridge/internal";
import { succeed } from "../support/run-process.ts";
import type { Variant } from "../support/sanitizers.ts";

const SOURCES = join(import.meta.dirname, "src");
const LIBRARY = "libamdhip64.so";
const FLAGS = ["-std=c++20", "-g1", "-Wall", "-Wextra", "-Werror", "-pthread"];
// Its threads outlive any dlclose.
const LIBRARY_FLAGS = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete"];
const SANITIZER_FLAGS = {
  plain: [],
  asan: ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
  tsan: ["-fsanitize=thread"],
};

/** Runs the C++ compiler, with warnings as errors. */
export async function compileNative(args: readonly string[], output: string): Promise<void> {
  await succeed(["c++", ...FLAGS, ...args, "-o", output]);
}

/** Builds the stand-in unless it is up to date, and gives the folder that holds its `libamdhip64.so`. */
export async function buildStandin(variant: Variant = "plain"): Promise<string> {
  const files = readdirSync(SOURCES).sort();
  const flags = [...LIBRARY_FLAGS, ...SANITIZER_FLAGS[variant]];
  const hash = createHash("sha256").update([...FLAGS, ...flags].join());
  for (const file of files) hash.update(readFileSync(join(SOURCES, file)));
  const folder = join(import.meta.dirname, "build", hash.digest("hex").slice(0, 12));
  // As one unit, so that the standard headers are read once.
  const sources = files.filter((file) => file.endsWith(".cc")).flatMap((file) => ["-include", join(SOURCES, file)]);
  const fill = (path: string) => compileNative([...flags, ...sources, "-x", "c++", "/dev/null"], join(path, LIBRARY));
  await ensureFolder(folder, { isComplete: (path) => existsSync(join(path, LIBRARY)), fill }, {});
  return folder;
}
