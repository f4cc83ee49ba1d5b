import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

export type Variant = "asan" | "tsan";

const SOURCES = join(import.meta.dirname, "src");
const FLAGS = ["-std=c++20", "-g1", "-Wall", "-Wextra", "-Werror", "-pthread"];
// Its threads outlive any dlclose.
const LIBRARY_FLAGS = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete"];
const SANITIZERS = { asan: "-fsanitize=address,undefined", tsan: "-fsanitize=thread" };

/** Runs the C++ compiler, with warnings as errors. The output appears whole or not at all. */
export async function compileNative(args: readonly string[], output: string): Promise<void> {
  const partial = `${output}.${process.pid}`;
  await promisify(execFile)(process.env.CXX ?? "c++", [...FLAGS, ...args, "-o", partial]);
  renameSync(partial, output);
}

/** Builds the stand-in unless it is up to date, and gives the folder that holds its `libamdhip64.so`. */
export async function buildStandin(variant?: Variant): Promise<string> {
  const files = readdirSync(SOURCES).sort();
  const flags = [...LIBRARY_FLAGS, ...(variant ? [SANITIZERS[variant], "-fno-sanitize-recover=all"] : [])];
  const hash = createHash("sha256").update([...FLAGS, ...flags].join());
  for (const file of files) hash.update(readFileSync(join(SOURCES, file)));
  const folder = join(import.meta.dirname, "build", hash.digest("hex").slice(0, 12));
  const library = join(folder, "libamdhip64.so");
  if (!existsSync(library)) {
    mkdirSync(folder, { recursive: true });
    // As one unit, so that the standard headers are read once.
    const sources = files.filter((file) => file.endsWith(".cc")).flatMap((file) => ["-include", join(SOURCES, file)]);
    await compileNative([...flags, ...sources, "-x", "c++", "/dev/null"], library);
  }
  return folder;
}
