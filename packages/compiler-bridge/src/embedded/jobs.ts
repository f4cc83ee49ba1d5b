import { abortError, Shared, Slot } from "@rt/base/internal";
import {
  CompileError,
  type Diagnostic,
  diskFailure,
  formatErrors,
  parseReported,
  type Severity,
} from "../diagnostics.ts";
import { throwIfAborted } from "../progress.ts";
import type { JobResult } from "./addon.ts";

/** In the order of the C API's numbers. */
const SEVERITIES: readonly Severity[] = ["note", "warning", "error", "remark"];

/** One of the compiler's objects. The native object holds its parents itself. */
export class CompilerObject extends Shared {
  readonly slot: Slot = Slot.take();

  protected override destroy(): void {
    this.slot.free();
  }
}

let lastJob: Promise<unknown> = Promise.resolve();

/**
 * Starts a job once those before it have ended, so that compiling takes only one of Node's threads. The compiler cannot
 * be interrupted: `signal` ends the wait, and a job that has started runs on with what it holds.
 */
export function runJob(
  uses: readonly Shared[],
  signal: AbortSignal | undefined,
  start: () => Promise<JobResult>,
): Promise<JobResult> {
  throwIfAborted(signal);
  for (const object of uses) object.retain();
  const job = lastJob
    .then(() => {
      throwIfAborted(signal);
      return start();
    })
    .finally(() => uses.forEach((object) => object.release()));
  lastJob = job.catch(() => {});
  if (!signal) return job;
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(abortError(signal));
    signal.addEventListener("abort", stop);
    job.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
  });
}

export function diagnosticsOf(result: JobResult): Diagnostic[] {
  return result.diagnostics.flatMap((entry) => parseReported(SEVERITIES[Number(entry[0])], entry.slice(1)));
}

export function checkJob(result: JobResult, what: string, advice: string = "Correct the program or the flags."): void {
  if (result.succeeded) return;
  const diagnostics = diagnosticsOf(result);
  if (result.text) diagnostics.push({ severity: "error", message: result.text });
  const lines = [`could not ${what}:`, formatErrors(diagnostics), advice];
  throw (
    diskFailure(formatErrors(diagnostics)) ??
    new CompileError("INVALID_ARGUMENT", lines.filter(Boolean).join("\n"), diagnostics)
  );
}

/** Gives `object` to the caller if `work` succeeds, and releases it otherwise. */
export async function keepIfDone<T>(object: Shared, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    object.release();
    throw error;
  }
}
