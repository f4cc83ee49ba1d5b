import { execFile } from "node:child_process";
import { join } from "node:path";

export interface RunOptions {
  readonly cwd?: string;
  /** Added to this process's. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** After this long the process counts as hung. */
  readonly seconds?: number;
}

export interface Outcome {
  /** The exit code, or the signal that ended it. */
  readonly status: number | string;
  readonly stdout: string;
  /** Both stdout and stderr. */
  readonly output: string;
}

export const ROOT: string = join(import.meta.dirname, "../..");
export const RT: string = join(ROOT, "node_modules/.bin/rt");

/** Rejects only where the process hangs or cannot start. */
export function runProcess([file, ...args]: readonly string[], options: RunOptions = {}): Promise<Outcome> {
  const { cwd, env, seconds = 100 } = options;
  const settings = { cwd, env: { ...process.env, ...env }, timeout: seconds * 1000, maxBuffer: 1 << 28 };
  return new Promise((resolve, reject) => {
    const child = execFile(file, args, settings, (error, stdout, stderr) => {
      const output = stdout + stderr;
      if (child.killed) reject(new Error(`${file} did not end within ${seconds} seconds:\n${output}`));
      else if (typeof error?.code === "string") reject(error);
      else resolve({ status: error?.signal ?? error?.code ?? 0, stdout, output });
    });
  });
}

/** The standard output of a command that must succeed. */
export async function succeed(command: string[], options: RunOptions = {}) {
  const { status, stdout, output } = await runProcess(command, { seconds: 300, ...options });
  if (status !== 0) throw new Error(`${command.join(" ")} ended with ${status}:\n${output}`);
  return stdout.trim();
}
