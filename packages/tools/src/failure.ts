import type { BacktraceFrame } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { printError } from "./terminal.ts";

function formatFrame({ function: name, offset, location }: BacktraceFrame, depth: number): string {
  const place = offset === undefined ? `  native ${name}` : `bytecode ${name}:${offset}`;
  return `[${String(depth).padStart(2)}] ${place}${location ? ` at ${location}` : ""}\n`;
}

/** The status code, the cause and the VM's backtrace. */
export function formatFailure(thrown: unknown): string {
  const { code, message, backtrace, cause } = toRtError(thrown);
  // An exception without a code is a defect of rt, and its stack is what a bug report needs.
  const stack = code === "UNKNOWN" && cause instanceof Error && !("code" in cause) ? `${cause.stack}\n` : "";
  return `${code}; ${message}\n${backtrace.map(formatFrame).join("")}${stack}`;
}

export function reportFailure(thrown: unknown): void {
  printError(formatFailure(thrown));
}

/** Runs `work`, and adds `context` to the message of what it throws. */
export function withContext<Result>(context: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw toRtError(error).withContext(context);
  }
}
