import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";

export interface RunOptions {
  readonly cwd?: string;
  /** Added to this process's. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** After this long the process counts as hung. */
  readonly seconds?: number;
  /** For its standard input. */
  readonly input?: string | Uint8Array;
  /** Latin-1 lets binary output compare byte for byte. */
  readonly encoding?: "utf8" | "latin1";
}

export interface Outcome {
  /** The exit code, or the signal that ended it. */
  readonly status: number | string;
  readonly stdout: string;
  readonly stderr: string;
  /** Both stdout and stderr. */
  readonly output: string;
}

export const ROOT: string = join(import.meta.dirname, "../..");
export const RT: string = join(ROOT, "node_modules/.bin/rt");

function settingsOf({ cwd, env, seconds = 100, encoding = "utf8" }: RunOptions) {
  return { cwd, env: { ...process.env, ...env }, timeout: seconds * 1000, maxBuffer: 1 << 28, encoding };
}

/** Rejects only where the process hangs or cannot start. */
export function runProcess([file, ...args]: readonly string[], options: RunOptions = {}): Promise<Outcome> {
  const settings = settingsOf(options);
  return new Promise((resolve, reject) => {
    const child = execFile(file, args, settings, (error, stdout, stderr) => {
      clearTimeout(lastResort);
      const output = stdout + stderr;
      if (child.killed) reject(new Error(`${file} did not end within ${settings.timeout} ms:\n${output}`));
      else if (typeof error?.code === "string") reject(error);
      else resolve({ status: error?.signal ?? error?.code ?? 0, stdout, stderr, output });
    });
    // The timeout's SIGTERM lets mpirun end its ranks, but a process that hangs may ignore it.
    const lastResort = setTimeout(() => child.kill("SIGKILL"), settings.timeout + 5000);
    if (options.input !== undefined) child.stdin?.end(options.input);
  });
}

export function runProcessSync([file, ...args]: readonly string[], options: RunOptions = {}): Outcome {
  const settings = { ...settingsOf(options), input: options.input, killSignal: "SIGKILL" } as const;
  const { status, signal, stdout, stderr, error } = spawnSync(file, args, settings);
  if (error) throw error;
  return { status: signal ?? (status as number), stdout, stderr, output: stdout + stderr };
}

/** The standard output of a command that must succeed. */
export async function succeed(command: readonly string[], options: RunOptions = {}): Promise<string> {
  const { status, stdout, output } = await runProcess(command, { seconds: 300, ...options });
  if (status !== 0) throw new Error(`${command.join(" ")} ended with ${status}:\n${output}`);
  return stdout.trim();
}
