import { join } from "node:path";
import type { RtError } from "@rt/base";
import { baseTable, type External, loadAddon } from "@rt/base/internal";

export interface NativeProfileEvent {
  readonly name: string;
  readonly isKernel: boolean;
  readonly device: number;
  readonly lane: number;
  readonly start: number;
  readonly end: number;
}

/**
 * Numbers cross in the `block`, because reading them one by one through Node-API costs more than most of these
 * functions do. Each comment lists the block's content, with `->` before what it holds afterwards. Objects are slot
 * numbers, and `out` is the empty slot to fill. A list is its length and then its items.
 */
interface HalAddon {
  initialize(base: External, onProgress: () => void): void;
  setBlock(block: Float64Array): void;

  /** out, driver's device (none: the host's memory), pool limit, device whose pool to share -> shares host memory, is asynchronous, serial number */
  createDevice(): void;
  /** device -> the fields of `DeviceStatistics` */
  deviceStatistics(): void;
  /** device, bytes (-1: all) */
  trimDevice(): void;

  /** out, device, memory kind, size, whether a queue will commit it later */
  allocate(): void;
  /** out, device, bytes, offset, length, is immutable */
  wrapBytes(): void;
  /** buffer */
  deallocate(): void;
  /** buffer */
  makeImmutable(): void;
  /** out, buffer, device: a copy on that device, unless it reaches the buffer or the buffer is in use -> whether made */
  relocate(): void;
  /** out, buffer, offset, length: fills `out` with bytes */
  map(): void;
  /** buffer, offset */
  read(target: Uint8Array): void;
  write(source: Uint8Array): void;
  /** buffer, offset, length up to 4 -> value */
  load(): void;

  /** executable */
  exportNames(): string[];
  /** channel -> rank, count */
  describeChannel(): void;
  /** out, device, is reusable, counts of commands and ranges, commands as `HalCommandBuffer` writes them */
  createPlan(): void;

  /** out, value */
  createSemaphore(): void;
  /** semaphore, value */
  signal(): void;
  /** semaphore, status code */
  fail(message: string): void;
  /** semaphore -> value. Returns its failure. */
  query(): RtError | undefined;
  /** semaphore, value, ticket: calls `onProgress` once that value is reached or the semaphore has failed */
  watch(): void;
  unwatch(): void;
  /** -> list of the tickets whose watches have come due */
  takeDue(): void;
  /** out */
  createCancellation(): void;
  /** cancellation */
  cancel(): void;

  /**
   * Runs a plan at once where its device is free. Throws where the bindings are wrong, and returns a failure of the run.
   * device, nanoseconds to spare (-1: any), cancellation, milliseconds left (-1: no limit), plan, list of (buffer, offset, length) -> whether run
   */
  run(): RtError | undefined;
  /**
   * The same, with the operation's kind, a buffer, the lane, whether the call blocks, and its waits and signals (lists of
   * semaphore, value) after it -> the backlog of all lanes, and of this one
   */
  submit(): void;
  /** device -> whether new work would have to wait */
  isBusy(): void;
  /** device, lane */
  endTurn(): void;
  /** milliseconds (-1: no limit), list of (semaphore, value) -> a `WaitOutcome` */
  wait(): void;
  /** milliseconds, the backlog to wait for -> whether it is that short, or can get no shorter without JavaScript */
  waitForRoom(): void;
  /** whether JavaScript waits for something. Keeps Node alive while that can still happen with no help from it. */
  expectProgress(): void;

  startProfile(): void;
  stopProfile(): NativeProfileEvent[];
}

export const addon: HalAddon = loadAddon(join(import.meta.dirname, ".."), "rt_hal");

export const block: Float64Array = new Float64Array(1 << 12);

const progressListeners: (() => void)[] = [];

/** Calls `listener` on the event loop after a watched semaphore has changed, or the queues have come to rest. */
export function onProgress(listener: () => void): void {
  progressListeners.push(listener);
}

addon.initialize(baseTable, () => progressListeners.forEach((listener) => listener()));
addon.setBlock(block);

/** Makes a native call whose numbers may not fit in the `block`. */
export function withBlock<Result>(words: Float64Array, call: () => Result): Result {
  addon.setBlock(words);
  try {
    return call();
  } finally {
    block.set(words.subarray(0, 4));
    addon.setBlock(block);
  }
}
