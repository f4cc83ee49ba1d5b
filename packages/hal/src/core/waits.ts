import { RtError } from "@rt/base";
import { abortError, invalidArgument, toRtError } from "@rt/base/internal";
import { type CallFrame, Suspension } from "@rt/vm/internal";
import { addon, block, withBlock } from "../native.ts";
import { onAbort } from "./abort.ts";
import { type HalFence, writeFence } from "./fence.ts";
import { watch } from "./progress.ts";

export interface WaitOptions {
  readonly signal?: AbortSignal;
  /** In milliseconds. */
  readonly timeout?: number;
}

/** What stops a wait early. */
export type Limits = Pick<CallFrame, "deadline" | "signal">;

export const NO_LIMITS: Limits = { deadline: Infinity, signal: undefined };

const WaitOutcome = { settled: 0, timedOut: 1, stuck: 2 } as const;
const LONGEST_TIMER = 2 ** 31 - 1;
/** A worker can be terminated only while it runs JavaScript, so a wait for a time limit comes back this often. */
const LONGEST_BLOCK_MS = 100;

export function limitsOf(options: WaitOptions | undefined): Limits {
  if (options === undefined) return NO_LIMITS;
  if (typeof options !== "object" || options === null) throw invalidArgument("options", "an object", options);
  if ("aborted" in options) throw invalidArgument("options", "{ signal }", options);
  const { signal, timeout = Infinity } = options;
  if (typeof timeout !== "number" || !(timeout >= 0)) throw invalidArgument("timeout", "milliseconds from 0", timeout);
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    throw invalidArgument("signal", "an AbortSignal", signal);
  }
  return { deadline: timeout === Infinity ? Infinity : performance.now() + timeout, signal };
}

/** As native functions take it: -1 where there is no limit. */
export function millisecondsLeft(deadline: number): number {
  return deadline === Infinity ? -1 : Math.max(deadline - performance.now(), 0);
}

function timeoutError(): RtError {
  return new RtError("DEADLINE_EXCEEDED", "the time limit passed while waiting for queued work");
}

export function checkLimits({ signal, deadline }: Limits): void {
  if (signal?.aborted) throw abortError(signal);
  if (deadline !== Infinity && performance.now() >= deadline) throw timeoutError();
}

/** Calls `stop` when the limits are reached, which they must not be yet. Returns the function that prevents that. */
export function onLimits({ signal, deadline }: Limits, stop: (error: RtError) => void): () => void {
  const forgetSignal = signal && onAbort(signal, () => stop(abortError(signal)));
  const left = Math.ceil(millisecondsLeft(deadline));
  const timer = left >= 0 && left <= LONGEST_TIMER ? setTimeout(() => stop(timeoutError()), left) : undefined;
  return () => {
    forgetSignal?.();
    clearTimeout(timer);
  };
}

/** Resolves when `state` gives true, and rejects when it gives an error. It is asked after each step of the queues. */
function until(state: () => boolean | RtError, limits: Limits): Promise<void> {
  return new Promise((resolve, reject) => {
    if (limits.signal?.aborted) return reject(abortError(limits.signal));
    const forgetLimits = onLimits(limits, (error) => {
      stopWatching();
      forgetLimits();
      reject(error);
    });
    const stopWatching = watch(() => {
      let now: boolean | RtError;
      try {
        now = state();
      } catch (error) {
        now = toRtError(error);
      }
      if (now === false) return false;
      forgetLimits();
      if (now === true) resolve();
      else reject(now);
      return true;
    });
  });
}

/** Keeps the fence alive while it waits. */
export async function waitAsync(fence: HalFence, limits: Limits): Promise<void> {
  fence.retain();
  try {
    await until(() => fence.reached(true), limits);
  } finally {
    fence.release();
  }
}

export function waitSync(fence: HalFence, limits: Limits): void {
  if (fence.reached() === false) {
    if (limits.signal?.aborted) throw abortError(limits.signal);
    fence.share();
    const needed = 2 + 2 * fence.semaphores.length;
    const words = needed <= block.length ? block : new Float64Array(needed);
    do {
      words[0] = Math.min(millisecondsLeft(limits.deadline), LONGEST_BLOCK_MS);
      writeFence(words, 1, fence);
      if (words === block) addon.wait();
      else withBlock(words, addon.wait);
    } while (block[0] === WaitOutcome.timedOut && performance.now() < limits.deadline);
    if (block[0] === WaitOutcome.timedOut) throw timeoutError();
    if (block[0] === WaitOutcome.stuck && fence.reached() === false) throw stuckError(fence);
  }
  const state = fence.reached();
  if (state !== true) throw state;
}

function stuckError(fence: HalFence): RtError {
  const unmet = fence.semaphores.flatMap((semaphore, index) =>
    semaphore.reached(fence.values[index]) ? [] : `a semaphore at ${semaphore.query()} to reach ${fence.values[index]}`,
  );
  return new RtError(
    "FAILED_PRECONDITION",
    `this wait can never end: it is for ${unmet.slice(0, 4).join(" and ")}, but no queued work can run, and only the ` +
      "waiting thread could signal a semaphore; signal it first, or wait asynchronously",
  );
}

/** Waits as an import must: by blocking, or by returning the suspension that ends with `result`. */
export function waitInCall<Result>(
  fence: HalFence | null,
  frame: CallFrame,
  result: Result,
): Result | Suspension<Result> {
  if (!fence || fence.reached() === true) return result;
  if (!frame.blocking) return new Suspension(waitAsync(fence, frame).then(() => result));
  waitSync(fence, frame);
  return result;
}

/** Holds a program back until at most `backlog` operations are queued, unless those are waiting for it. */
export function waitForRoom(backlog: number, frame: CallFrame): Suspension<void> | undefined {
  const hasRoom = (milliseconds: number): boolean => {
    block[0] = milliseconds;
    block[1] = backlog;
    addon.waitForRoom();
    return block[0] !== 0;
  };
  if (!frame.blocking) return new Suspension(until(() => hasRoom(0), frame));
  if (!hasRoom(millisecondsLeft(frame.deadline))) throw timeoutError();
  return undefined;
}
