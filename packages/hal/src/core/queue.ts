// Queue operations. Each starts once `wait` is reached and signals `signal` when it ends, or fails it with the first
// cause. Wrong arguments throw at once. Work that can start at once and is short enough runs here, and never queues.
import { millisecondsLeft, NO_SLOT, sliceIsOver } from "@rt/base/internal";
import type { CallFrame, I64 } from "@rt/vm/kit";
import * as native from "../native.ts";
import { notePlan } from "../profile.ts";
import { HalBuffer, type MemoryKind } from "./buffer.ts";
import { scopeOf } from "./call-scope.ts";
import { HalCommandBuffer } from "./command-buffer.ts";
import type { HalDevice } from "./device.ts";
import { HalFence } from "./fence.ts";
import { queuesChanged } from "./progress.ts";

/** Where and when an operation runs, and for whom. */
export interface Submission {
  readonly device: HalDevice;
  readonly wait: HalFence | null;
  readonly signal: HalFence | null;
  readonly frame: CallFrame;
}

/** Three items for each place: the buffer or null, an offset and a length. */
export type BindingTable = readonly (HalBuffer | null | number)[];

/** The frame of work that belongs to no call. */
export const NO_CALL: CallFrame = { blocking: false, deadline: Infinity, signal: undefined, scope: undefined };

const Operation = { barrier: 0, alloca: 1, dealloca: 2, turn: 3, execute: 4 } as const;
const NO_TABLE: BindingTable = [];
const FOREVER = -1;
/** Work that takes longer than this leaves the event loop's thread. */
const QUICK_NANOSECONDS = 500_000;
const MAX_BACKLOG = 2048;
/** A model with fewer operations queued is not held back for the backlog of others. */
const MAX_SMALL_BACKLOG = 64;

/** For how many nanoseconds an operation may hold up this thread. One that might take longer runs on the queue's. */
function spareTime({ device, frame }: Submission): number {
  const canStop = frame.deadline !== Infinity || (frame.signal !== undefined && !frame.blocking);
  if (frame.blocking && !canStop) return FOREVER;
  // A GPU is only handed the work.
  if (device.isAsynchronous) return QUICK_NANOSECONDS;
  // A kernel's time can depend on its data, and this thread could not leave one that runs long.
  return canStop || sliceIsOver() ? 0 : QUICK_NANOSECONDS;
}

function isReady({ wait }: Submission): boolean {
  return wait === null || wait.reached() === true;
}

function workOf(submission: Submission, cancellation: number, plan: number, table: BindingTable): native.Work {
  const left = millisecondsLeft(submission.frame.deadline);
  return {
    device: submission.device.id,
    spareNanoseconds: spareTime(submission),
    cancellation,
    millisecondsLeft: left,
    plan,
    table,
  };
}

/** Returns whether so much is queued that the caller should wait for room. */
function submit(submission: Submission, kind: number, buffer: number, plan: number, table: BindingTable): boolean {
  const wait = isReady(submission) ? null : submission.wait;
  const { signal } = submission;
  wait?.share();
  signal?.share();
  const scope = scopeOf(submission.frame);
  const operation = { kind, buffer, lane: scope.lane, isFromBlockingCall: submission.frame.blocking, wait, signal };
  const [backlog, ownBacklog] = native.submit(workOf(submission, scope.share(), plan, table), operation);
  scope.noteQueued(signal);
  queuesChanged();
  return backlog > MAX_BACKLOG && ownBacklog > MAX_SMALL_BACKLOG;
}

function tryRun(submission: Submission, plan: number, table: BindingTable): boolean {
  if (submission.device.isAsynchronous || !isReady(submission)) return false;
  const work = workOf(submission, NO_SLOT, plan, table);
  const outcome = work.spareNanoseconds !== 0 && native.run(work);
  if (outcome === true) submission.signal?.signal();
  else if (outcome) submission.signal?.fail(outcome);
  return outcome !== false;
}

export function queueBarrier(submission: Submission): void {
  if (isReady(submission)) submission.signal?.signal();
  else submit(submission, Operation.barrier, NO_SLOT, NO_SLOT, NO_TABLE);
}

/** The buffer may be named at once, but has memory only from `signal` on. */
export function queueAlloca(submission: Submission, byteLength: number, kind: MemoryKind): HalBuffer {
  const ready = isReady(submission);
  const buffer = HalBuffer.allocate(submission.device, byteLength, kind, !ready);
  buffer.transient = true;
  if (ready) submission.signal?.signal();
  else submit(submission, Operation.alloca, buffer.id, NO_SLOT, NO_TABLE);
  return buffer;
}

/** Frees a transient buffer's memory. Any other buffer keeps it until its last reference goes. */
export function queueDealloca(submission: Submission, buffer: HalBuffer): void {
  if (!buffer.root.transient) return queueBarrier(submission);
  if (isReady(submission)) {
    native.deallocate(buffer.id);
    submission.signal?.signal();
  } else {
    submit(submission, Operation.dealloca, buffer.id, NO_SLOT, NO_TABLE);
  }
}

/**
 * Where the device is busy, gives a fence that is reached when the call's model is next. The device is then kept for
 * that model, until it has started some work or `endTurn` is called.
 */
export function queueTurn(device: HalDevice, frame: CallFrame): HalFence | undefined {
  if (!native.isBusy(device.id)) return undefined;
  const signal = HalFence.create();
  submit({ device, wait: null, signal, frame }, Operation.turn, NO_SLOT, NO_SLOT, NO_TABLE);
  return signal;
}

export function endTurn(device: HalDevice, frame: CallFrame): void {
  native.endTurn(device.id, scopeOf(frame).lane);
}

/** This and the functions below return whether so much is queued that the caller should wait for room. */
export function queueExecute(
  submission: Submission,
  commands: HalCommandBuffer,
  table: BindingTable = NO_TABLE,
): boolean {
  const plan = commands.id;
  if (commands.sites) notePlan(plan, commands.sites);
  return !tryRun(submission, plan, table) && submit(submission, Operation.execute, NO_SLOT, plan, table);
}

/** Runs what `record` records, once. */
export function queueCommands(submission: Submission, record: (commands: HalCommandBuffer) => void): boolean {
  const commands = new HalCommandBuffer(submission.device, false);
  try {
    record(commands);
    commands.finalize();
    return queueExecute(submission, commands);
  } finally {
    commands.release();
  }
}

export function queueFill(
  submission: Submission,
  target: HalBuffer,
  offset: number,
  length: number,
  pattern: I64,
  patternLength: number,
): boolean {
  target.checkWritable();
  return queueCommands(submission, (commands) => {
    commands.fill(pattern, patternLength);
    commands.bind(target, 0, offset, length);
  });
}

/** Copies `data` before it returns. */
export function queueUpdate(submission: Submission, data: Uint8Array, target: HalBuffer, offset: number): boolean {
  target.checkWritable();
  return queueCommands(submission, (commands) => {
    commands.update(data);
    commands.bind(target, 0, offset, data.byteLength);
  });
}

/** Between any two buffers. One that wraps a mapped file is read from the file, so that it is not held twice. */
export function queueCopy(
  submission: Submission,
  source: HalBuffer,
  sourceOffset: number,
  target: HalBuffer,
  targetOffset: number,
  length: number,
): boolean {
  target.checkWritable();
  return queueCommands(submission, (commands) => {
    const resolved = source.lengthOf(sourceOffset, length);
    commands.copy();
    commands.bind(source, 0, sourceOffset, resolved);
    commands.bind(target, 0, targetOffset, resolved);
  });
}
