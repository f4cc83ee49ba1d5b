import { RtError } from "@rt/base";
import { abortError, type Limits, millisecondsLeft, schedule, timeoutError, waitWithin } from "@rt/base/internal";
import { type CallFrame, Suspension } from "@rt/vm/kit";
import * as native from "../native.ts";
import type { HalFence } from "./fence.ts";
import { hasRoom, watchRoom, watchSemaphore } from "./progress.ts";

/** A worker can be terminated only while it runs JavaScript, so a wait for a time limit comes back this often. */
const LONGEST_BLOCK_MS = 100;

/** Calls `onSettled` once every semaphore is reached, or one has failed. Returns the function that prevents that. */
function watchFence(fence: HalFence, onSettled: () => void): () => void {
  fence.share();
  let unreached = fence.semaphores.length;
  const stops = fence.semaphores.map((semaphore, index) =>
    watchSemaphore(semaphore.id, fence.values[index], () => {
      if (--unreached > 0 && semaphore.reached(fence.values[index]) === true) return;
      stop();
      onSettled();
    }),
  );
  const stop = (): void => stops.forEach((each) => each());
  return stop;
}

/** Keeps the fence alive while it waits. */
export async function waitAsync(fence: HalFence, limits: Limits): Promise<void> {
  fence.retain();
  try {
    await waitWithin(limits, (end) => {
      const settle = (): void => {
        const state = fence.reached();
        // Thousands of waits may end in one step of the queues.
        schedule(() => end(state === true ? undefined : state));
      };
      return fence.reached() === false ? watchFence(fence, settle) : settle();
    });
  } finally {
    fence.release();
  }
}

export function waitSync(fence: HalFence, limits: Limits): void {
  if (fence.reached() === false) {
    if (limits.signal?.aborted) throw abortError(limits.signal);
    fence.share();
    let outcome;
    do outcome = native.wait(Math.min(millisecondsLeft(limits.deadline), LONGEST_BLOCK_MS), fence);
    while (outcome === "timedOut" && performance.now() < limits.deadline);
    if (outcome === "timedOut") throw timeoutError();
    if (outcome === "stuck" && fence.reached() === false) throw stuckError(fence);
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

/** Holds a program back until the backlog of operations is short, unless those are waiting for it. */
export function waitForRoom(frame: CallFrame): Suspension<void> | undefined {
  if (!frame.blocking) return new Suspension(waitWithin(frame, (end) => watchRoom(() => schedule(end))));
  if (!hasRoom(millisecondsLeft(frame.deadline))) throw timeoutError();
  return undefined;
}
