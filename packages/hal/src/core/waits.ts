import { RtError } from "@rt/base";
import { abortError, type Limits, millisecondsLeft, schedule, timeoutError, waitWithin } from "@rt/base/internal";
import { type CallFrame, Suspension } from "@rt/vm/kit";
import { addon, block, withBlock } from "../native.ts";
import { type HalFence, writeFence } from "./fence.ts";
import { hasRoom, watchRoom, watchSemaphore } from "./progress.ts";

const WaitOutcome = { settled: 0, timedOut: 1, stuck: 2 } as const;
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

/** Holds a program back until the backlog of operations is short, unless those are waiting for it. */
export function waitForRoom(frame: CallFrame): Suspension<void> | undefined {
  if (!frame.blocking) return new Suspension(waitWithin(frame, (end) => watchRoom(() => schedule(end))));
  if (!hasRoom(millisecondsLeft(frame.deadline))) throw timeoutError();
  return undefined;
}
