import { execFile, type ExecFileException } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { cacheFolder, ensureFolder } from "@rt/compiler-bridge/internal";

export function fixture(name: string): string {
  return join(import.meta.dirname, "fixtures", name);
}

/** Compiles a C fixture to a shared object that needs no other, and caches it. */
export async function buildLibrary(name: string, ...flags: string[]): Promise<string> {
  const options = ["-std=c11", "-O1", "-Wall", "-Werror", "-fPIC", "-fno-stack-protector", "-shared", "-nostdlib"];
  if (process.arch === "arm64") options.push("-mno-outline-atomics");
  const args = [fixture(name), ...options, ...flags, "-o", "library.so"];
  const key = createHash("sha256")
    .update(readFileSync(fixture(name)))
    .update([process.arch, ...args].join(" "));
  const folder = join(cacheFolder(), "fixtures", key.digest("hex").slice(0, 32));
  const fill = async (cwd: string): Promise<void> => {
    await promisify(execFile)(process.env.CC ?? "cc", args, { cwd });
  };
  await ensureFolder(folder, { isComplete: (path) => existsSync(join(path, "library.so")), fill }, {});
  return join(folder, "library.so");
}

export interface Ending {
  /** The exit code, or the signal's name. */
  readonly status: number | string;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs CommonJS text in a process of its own, where `Rig` is defined. `shell` runs first, as `ulimit` must. */
export function runScript(
  script: string,
  shell: string = "true",
  settings: Record<string, string> = {},
): Promise<Ending> {
  const source = `const { Rig } = require(${JSON.stringify(fixture("rig.cjs"))});\n${script}`;
  const assignments = Object.entries(settings).map((setting) => setting.join("="));
  const args = ["-c", `ulimit -c 0; ${shell}; exec env "$@"`, "sh", ...assignments, process.execPath, "-e", source];
  return new Promise((resolve) => {
    const options = { cwd: import.meta.dirname, timeout: 100_000, killSignal: "SIGKILL" } as const;
    execFile("sh", args, options, (error: ExecFileException | null, stdout, stderr) => {
      resolve({ status: error?.signal ?? error?.code ?? 0, stdout: stdout.trim(), stderr });
    });
  });
}

export function thrownBy(action: () => unknown): { code?: string; message: string } {
  try {
    action();
  } catch (error) {
    return error as Error;
  }
  throw new Error("nothing was thrown");
}
