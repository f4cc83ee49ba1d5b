import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { abortError, toRtError } from "@rt/base/internal";
import { throwIfAborted } from "./progress.ts";

/** The compiler can print a whole program with each error. */
const MAX_OUTPUT_BYTES = 64 << 20;

export interface Finished {
  readonly succeeded: boolean;
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  /** stdout and stderr together. */
  readonly output: string;
}

export interface RunOptions {
  readonly cwd?: string;
  /** A file for its standard input. */
  readonly stdin?: string;
}

/**
 * Kills a process group once this process has ended, even by SIGKILL: a shell waits for the end of a pipe that only this
 * process holds. Returns the function that calls it off.
 */
function killAfterExit(group: number): () => void {
  const script = `read _; kill -s KILL -- -${group}`;
  const watchdog = spawn("/bin/sh", ["-c", script], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  // An image with no shell does without.
  watchdog.on("error", () => {});
  return () => void watchdog.kill("SIGKILL");
}

/** Runs a program to its end. Rejects only where it cannot start, or `signal` stops it. It ends if this process does. */
export function runProgram(
  [file, ...args]: readonly string[],
  signal?: AbortSignal,
  { cwd, stdin = "/dev/null" }: RunOptions = {},
): Promise<Finished> {
  return new Promise((resolve, reject) => {
    throwIfAborted(signal);
    const input = openSync(stdin, "r");
    // A group of its own, so that what it starts, such as a linker, can be killed with it.
    const child = spawn(file, args, { cwd, detached: true, stdio: [input, "pipe", "pipe"] });
    closeSync(input);
    child.on("error", (error) => reject(toRtError(error).withContext(`while starting ${file}`)));
    const { pid } = child;
    if (pid === undefined) return;
    const callOff = killAfterExit(pid);
    const chunks: Buffer[] = [];
    let size = 0;
    const collect = (chunk: Buffer): void => {
      if ((size += chunk.length) <= MAX_OUTPUT_BYTES) chunks.push(chunk);
    };
    const stop = (): void => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-pid, "SIGKILL");
      // A program that has left the group may hold the pipes open.
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    signal?.addEventListener("abort", stop);
    child.stdout?.on("data", collect);
    child.stderr?.on("data", collect);
    child.on("close", (exitCode, killedBy) => {
      callOff();
      signal?.removeEventListener("abort", stop);
      if (signal?.aborted) return reject(abortError(signal));
      resolve({ succeeded: exitCode === 0, exitCode, signal: killedBy, output: Buffer.concat(chunks).toString() });
    });
  });
}

/** The first lines of a text, each cut to a length that a person can read. */
export function excerpt(text: string, maxLines: number): string {
  const lines = text.trimEnd().split("\n");
  const shown = lines.slice(0, maxLines).map((line) => (line.length > 400 ? `${line.slice(0, 400)}...` : line));
  return [...shown, ...(lines.length > maxLines ? [`(${lines.length - maxLines} more lines)`] : [])].join("\n");
}
