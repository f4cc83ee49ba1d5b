import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder, ensureFolder } from "@rt/compiler-bridge/internal";
import { succeed } from "./run-process.ts";

/** Compiles a C file to a shared object that needs no other, and caches it. */
export async function compileLibrary(source: string, ...flags: string[]): Promise<string> {
  const options = ["-std=c11", "-O1", "-Wall", "-Werror", "-fPIC", "-fno-stack-protector", "-shared", "-nostdlib"];
  if (process.arch === "arm64") options.push("-mno-outline-atomics");
  const args = [source, ...options, ...flags, "-o", "library.so"];
  const key = createHash("sha256")
    .update(readFileSync(source))
    .update([process.arch, ...args].join(" "));
  const folder = join(cacheFolder(), "fixtures", key.digest("hex").slice(0, 32));
  const fill = async (cwd: string): Promise<void> => {
    await succeed([process.env.CC ?? "cc", ...args], { cwd });
  };
  await ensureFolder(folder, { isComplete: (path) => existsSync(join(path, "library.so")), fill }, {});
  return join(folder, "library.so");
}
