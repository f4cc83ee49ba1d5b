import { addon } from "../native.ts";

/** One dispatch. Its bindings are detached when the worker leaves it. */
export type JobFields = [
  program: number,
  ordinal: number,
  countX: number,
  countY: number,
  countZ: number,
  constants: ArrayBuffer,
  ...bindings: ArrayBuffer[],
];

/** Arguments named `slot` and `device` are the `id` of a `Slot`. */
export interface VmvxAddon {
  /** Gives the number by which every thread knows the pool. */
  createPool(): number;
  /** Makes dispatches wait for a worker that is about to be started. */
  expectWorker(pool: number): void;
  abandonStart(pool: number, reason: string): void;
  /** Each of `names` ends with a null character. */
  loadVmvx(slot: number, device: number, pool: number, bytes: Uint8Array, constants: Uint32Array, names: string): void;

  /** For the rest of this thread's life. The functions below it are for such a thread. */
  joinPool(pool: number, onWake: () => void): void;
  /** Waits a moment at most. After it gave nothing, `onWake` tells when to ask again. */
  takeJob(): JobFields | undefined;
  /** Fills `slot` with the bytes of the job's executable, and gives their size. */
  programImage(slot: number): number;
  programConstants(): ArrayBuffer;
  /** -1 where none is left. */
  claimWorkgroup(): number;
  isStopped(): boolean;
  leaveJob(statusCode: number, message: string): void;
  hasProgram(program: number): boolean;
  /** Whether this worker is to start another. */
  reserveWorker(): boolean;

  /** A view that keeps nothing alive. It must be detached, or be unreachable, before the slot is freed. */
  borrowView(slot: number): ArrayBuffer;
  detachView(view: ArrayBuffer): void;
}

export const vmvxAddon: VmvxAddon = addon() as unknown as VmvxAddon;
