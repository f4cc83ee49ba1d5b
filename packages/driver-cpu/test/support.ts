import { join } from "node:path";
import { compileLibrary } from "../../../test/support/c-library.ts";
import { runProcess } from "../../../test/support/run-process.ts";

export function fixture(name: string): string {
  return join(import.meta.dirname, "fixtures", name);
}

export function buildLibrary(name: string, ...flags: string[]): Promise<string> {
  return compileLibrary(fixture(name), ...flags);
}

export interface Ending {
  /** The exit code, or the signal's name. */
  readonly status: number | string;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs CommonJS text in a process of its own, where `Rig` is defined. `shell` runs first, as `ulimit` must. */
export async function runScript(
  script: string,
  shell: string = "true",
  settings: Record<string, string> = {},
): Promise<Ending> {
  const source = `const { Rig } = require(${JSON.stringify(fixture("rig.cjs"))});\n${script}`;
  const assignments = Object.entries(settings).map((setting) => setting.join("="));
  const args = ["-c", `ulimit -c 0; ${shell}; exec env "$@"`, "sh", ...assignments, process.execPath, "-e", source];
  const { status, stdout, stderr } = await runProcess(["sh", ...args], { cwd: import.meta.dirname });
  return { status, stdout: stdout.trim(), stderr };
}

export function thrownBy(action: () => unknown): { code?: string; message: string } {
  try {
    action();
  } catch (error) {
    return error as Error;
  }
  throw new Error("nothing was thrown");
}
