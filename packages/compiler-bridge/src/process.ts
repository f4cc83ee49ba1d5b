import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { abortError, toRtError } from "@rt/base/internal";
import { throwIfAborted } from "./folders.ts";

/** The compiler can print a whole program with each error. */
const MOST_OUTPUT_BYTES = 64 << 20;

export interface Finished {
  readonly succeeded: boolean;
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  /** stdout and stderr together. */
  readonly output: string;
}

export interface RunOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** A file for its standard input. */
  readonly stdin?: string;
}

const running = new Set<() => void>();

function stopAll(): void {
  for (const stop of running) stop();
}

/** Runs a program to its end. Rejects only where it cannot start, or `signal` stops it. It ends if this process exits. */
export function runProgram(
  [file, ...args]: readonly string[],
  signal?: AbortSignal,
  { env, cwd, stdin = "/dev/null" }: RunOptions = {},
): Promise<Finished> {
  return new Promise((resolve, reject) => {
    throwIfAborted(signal);
    const input = openSync(stdin, "r");
    const child = spawn(file, args, { env, cwd, stdio: [input, "pipe", "pipe"] });
    closeSync(input);
    const chunks: Buffer[] = [];
    let size = 0;
    const collect = (chunk: Buffer): void => {
      if ((size += chunk.length) <= MOST_OUTPUT_BYTES) chunks.push(chunk);
    };
    const stop = (): void => {
      child.kill("SIGKILL");
      // A program that the child started may hold the pipes open.
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    const forget = (): void => {
      signal?.removeEventListener("abort", stop);
      if (running.delete(stop) && running.size === 0) process.off("exit", stopAll);
    };
    if (running.size === 0) process.on("exit", stopAll);
    running.add(stop);
    signal?.addEventListener("abort", stop);
    child.stdout?.on("data", collect);
    child.stderr?.on("data", collect);
    child.on("error", (error) => {
      forget();
      reject(toRtError(error).withContext(`while starting ${file}`));
    });
    child.on("close", (exitCode, killedBy) => {
      forget();
      if (signal?.aborted) return reject(abortError(signal));
      resolve({ succeeded: exitCode === 0, exitCode, signal: killedBy, output: Buffer.concat(chunks).toString() });
    });
  });
}

/** A command as a shell takes it. */
export function formatCommand(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

/** The first lines of a text, each cut to a length that a person can read. */
export function excerpt(text: string, mostLines: number): string {
  const lines = text.trimEnd().split("\n");
  const shown = lines.slice(0, mostLines).map((line) => (line.length > 400 ? `${line.slice(0, 400)}...` : line));
  return [...shown, ...(lines.length > mostLines ? [`(${lines.length - mostLines} more lines)`] : [])].join("\n");
}

export function lastLines(text: string, count: number): string {
  return excerpt(text.trimEnd().split("\n").slice(-count).join("\n"), count);
}
