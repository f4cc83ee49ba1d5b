// The functions of the addon, with types. Their numbers cross in one shared block, because reading them one by one
// through Node-API costs more than most of these functions do. An object is named by its slot, and `out` is the empty
// slot to fill.
import { join } from "node:path";
import type { RtError } from "@rt/base";
import { baseTable, loadAddon, NO_SLOT } from "@rt/base/internal";

/** `Recorder::Event` of native/recorder.h, with times in microseconds. */
export interface NativeProfileEvent extends Readonly<
  Record<"kind" | "device" | "lane" | "start" | "end" | "id" | "tag" | "index" | "bytes", number>
> {
  readonly name: string;
}

/** Each function of native/*_functions.cc takes at most one argument that is not in the block. */
const addon = loadAddon<Record<string, (...args: unknown[]) => unknown>>(join(import.meta.dirname, ".."), "rt_hal");
const block = new Float64Array(1 << 12);
let progressListener: (() => void) | undefined;

addon.initialize(baseTable, () => progressListener?.());
addon.setBlock(block);

function put(a: number, b: number = 0, c: number = 0, d: number = 0, e: number = 0, f: number = 0): void {
  block[0] = a;
  block[1] = b;
  block[2] = c;
  block[3] = d;
  block[4] = e;
  block[5] = f;
}

/** The block, or a larger array for a call that has long lists. */
function wordsFor(count: number): Float64Array {
  return count <= block.length ? block : new Float64Array(count);
}

/** Makes a call whose numbers are in `words`. Its answers are then in the block. */
function callWith(words: Float64Array, call: () => unknown): unknown {
  if (words === block) return call();
  addon.setBlock(words);
  try {
    return call();
  } finally {
    block.set(words.subarray(0, 4));
    addon.setBlock(block);
  }
}

/** Sets the function that is called on the event loop after a watch has come due, or the queues have come to rest. */
export function onProgress(listener: () => void): void {
  progressListener = listener;
}

/** With no `driverDevice` it stands for the host's memory. With a `poolOwner` it shares that device's pool. */
export function createDevice(
  out: number,
  driverDevice: number,
  poolLimit: number,
  poolOwner: number,
): { sharesHostMemory: boolean; isAsynchronous: boolean; serial: number } {
  put(out, driverDevice, poolLimit, poolOwner);
  addon.createDevice();
  return { sharesHostMemory: block[0] !== 0, isAsynchronous: block[1] !== 0, serial: block[2] };
}

export function deviceStatistics(
  device: number,
): Record<"allocatedBytes" | "freedBytes" | "peakBytes" | "allocations" | "frees" | "pooledBytes", number> {
  put(device);
  addon.deviceStatistics();
  const [allocatedBytes, freedBytes, peakBytes, allocations, frees, pooledBytes] = block;
  return { peakBytes, allocatedBytes, freedBytes, allocations, frees, pooledBytes };
}

/** Gives back at least `bytes` of the memory that a device's pool keeps. -1 is all of it. */
export function trimPool(device: number, bytes: number = -1): void {
  put(device, bytes);
  addon.trimDevice();
}

/** With `isQueued`, the memory comes only when a queued `alloca` reaches the buffer. */
export function allocate(out: number, device: number, memoryKind: number, size: number, isQueued: boolean): void {
  put(out, device, memoryKind, size, Number(isQueued));
  addon.allocate();
}

export function wrapBytes(
  out: number,
  device: number,
  bytes: number,
  offset: number,
  length: number,
  isImmutable: boolean,
): void {
  put(out, device, bytes, offset, length, Number(isImmutable));
  addon.wrapBytes();
}

export function deallocate(buffer: number): void {
  put(buffer);
  addon.deallocate();
}

export function makeImmutable(buffer: number): void {
  put(buffer);
  addon.makeImmutable();
}

/** Copies a buffer to a device, unless that reaches it or it is in use. Returns whether it did. */
export function relocate(out: number, buffer: number, device: number): boolean {
  put(out, buffer, device);
  addon.relocate();
  return block[0] !== 0;
}

/** Fills `out` with bytes. */
export function map(out: number, buffer: number, offset: number, length: number): void {
  put(out, buffer, offset, length);
  addon.map();
}

export function read(buffer: number, offset: number, target: Uint8Array): void {
  put(buffer, offset);
  addon.read(target);
}

export function write(buffer: number, offset: number, source: Uint8Array): void {
  put(buffer, offset);
  addon.write(source);
}

/** Up to 4 bytes, as an i32. */
export function load(buffer: number, offset: number, length: number): number {
  put(buffer, offset, length);
  addon.load();
  return block[0] | 0;
}

export function exportNames(executable: number): string[] {
  put(executable);
  return addon.exportNames() as string[];
}

export function describeChannel(channel: number): [rank: number, count: number] {
  put(channel);
  addon.describeChannel();
  return [block[0], block[1]];
}

/** Up to here, copying words into the block costs less than handing their array to native code. */
const MAX_COPIED_WORDS = 512;

/** Takes the first `length` of `words`, as `HalCommandBuffer` writes them. */
export function createPlan(words: Float64Array, length: number): void {
  if (length > MAX_COPIED_WORDS) return void callWith(words, addon.createPlan);
  block.set(words.subarray(0, length));
  addon.createPlan();
}

export function createSemaphore(out: number, value: number): void {
  put(out, value);
  addon.createSemaphore();
}

export function signal(semaphore: number, value: number): void {
  put(semaphore, value);
  addon.signal();
}

export function fail(semaphore: number, statusCode: number, message: string): void {
  put(semaphore, statusCode);
  addon.fail(message);
}

export function query(semaphore: number): { value: number; failure: RtError | undefined } {
  put(semaphore);
  const failure = addon.query() as RtError | undefined;
  return { value: block[0], failure };
}

/** Has `ticket` come due once a semaphore has reached `value`, or failed. */
export function watch(semaphore: number, value: number, ticket: number): void {
  put(semaphore, value, ticket);
  addon.watch();
}

export function unwatch(semaphore: number, value: number, ticket: number): void {
  put(semaphore, value, ticket);
  addon.unwatch();
}

export function takeDueTickets(): number[] {
  const tickets: number[] = [];
  do {
    addon.takeDue();
    for (let index = 1; index <= block[0]; index++) tickets.push(block[index]);
  } while (block[0] === block.length - 1);
  return tickets;
}

export function createCancellation(out: number): void {
  put(out);
  addon.createCancellation();
}

export function cancel(cancellation: number): void {
  put(cancellation);
  addon.cancel();
}

/** A value on each of some semaphores, all of which have a native half. */
export interface Timepoints {
  readonly semaphores: readonly { readonly id: number }[];
  readonly values: readonly number[];
}

/** Returns where the list ends. */
function writeTimepoints(words: Float64Array, start: number, timepoints: Timepoints | null): number {
  const count = timepoints?.semaphores.length ?? 0;
  let at = start;
  words[at++] = count;
  for (let index = 0; timepoints && index < count; index++) {
    words[at++] = timepoints.semaphores[index].id;
    words[at++] = timepoints.values[index];
  }
  return at;
}

interface BoundBuffer {
  readonly id: number;
  readonly offset: number;
  lengthOf(offset: number, length: number): number;
}

/** What runs, and within which limits. Among the times, -1 is no limit. */
export interface Work {
  readonly device: number;
  /** For how long it may hold up this thread. */
  readonly spareNanoseconds: number;
  readonly cancellation: number;
  readonly millisecondsLeft: number;
  readonly plan: number;
  /** Three items for each place: the buffer or null, an offset and a length. */
  readonly table: readonly (BoundBuffer | null | number)[];
}

/** More than a submission has besides its lists. */
const HEADER_WORDS = 12;

/** Returns where it ends. */
function writeWork(words: Float64Array, work: Work): number {
  const { table } = work;
  words[0] = work.device;
  words[1] = work.spareNanoseconds;
  words[2] = work.cancellation;
  words[3] = work.millisecondsLeft;
  words[4] = work.plan;
  words[5] = table.length / 3;
  let at = 6;
  for (let index = 0; index < table.length; index += 3) {
    const buffer = table[index] as BoundBuffer | null;
    const offset = table[index + 1] as number;
    words[at++] = buffer ? buffer.id : NO_SLOT;
    words[at++] = buffer ? buffer.offset + offset : 0;
    words[at++] = buffer ? buffer.lengthOf(offset, table[index + 2] as number) : 0;
  }
  return at;
}

/** Runs a plan at once where its device is free, and gives whether it did, or how the run failed. Wrong bindings throw. */
export function run(work: Work): boolean | RtError {
  const words = wordsFor(HEADER_WORDS + work.table.length);
  writeWork(words, work);
  const failure = callWith(words, addon.run) as RtError | undefined;
  return block[0] !== 0 && (failure ?? true);
}

export interface QueuedOperation {
  /** A `WorkKind` of native/work.h. */
  readonly kind: number;
  readonly buffer: number;
  readonly lane: number;
  readonly isFromBlockingCall: boolean;
  readonly wait: Timepoints | null;
  readonly signal: Timepoints | null;
}

/** Returns how many operations are then queued: in all lanes, and in this one. */
export function submit(work: Work, operation: QueuedOperation): [all: number, own: number] {
  const timepoints = (operation.wait?.semaphores.length ?? 0) + (operation.signal?.semaphores.length ?? 0);
  const words = wordsFor(HEADER_WORDS + work.table.length + 2 * timepoints);
  let at = writeWork(words, work);
  words[at++] = operation.kind;
  words[at++] = operation.buffer;
  words[at++] = operation.lane;
  words[at++] = Number(operation.isFromBlockingCall);
  writeTimepoints(words, writeTimepoints(words, at, operation.wait), operation.signal);
  callWith(words, addon.submit);
  return [block[0], block[1]];
}

/** Whether new work would have to wait. */
export function isBusy(device: number): boolean {
  put(device);
  addon.isBusy();
  return block[0] !== 0;
}

export function endTurn(device: number, lane: number): void {
  put(device, lane);
  addon.endTurn();
}

const WAIT_OUTCOMES = ["settled", "timedOut", "stuck"] as const;

/** Blocks for up to `milliseconds`, where -1 is no limit. It is stuck where no queued work could end the wait. */
export function wait(milliseconds: number, timepoints: Timepoints): "settled" | "timedOut" | "stuck" {
  const words = wordsFor(2 + 2 * timepoints.semaphores.length);
  words[0] = milliseconds;
  writeTimepoints(words, 1, timepoints);
  callWith(words, addon.wait);
  return WAIT_OUTCOMES[block[0]];
}

/** Whether the backlog is down to `backlog`, or can get no shorter without JavaScript. It blocks for up to `milliseconds`. */
export function waitForRoom(milliseconds: number, backlog: number): boolean {
  put(milliseconds, backlog);
  addon.waitForRoom();
  return block[0] !== 0;
}

/** Says whether JavaScript waits for something. Node is kept alive while that can still happen with no help from it. */
export function expectProgress(isExpecting: boolean): void {
  put(Number(isExpecting));
  addon.expectProgress();
}

export function startProfile(): void {
  addon.startProfile();
}

export function tagPlan(plan: number, tag: number): void {
  put(plan, tag);
  addon.tagPlan();
}

export function stopProfile(): NativeProfileEvent[] {
  return addon.stopProfile() as NativeProfileEvent[];
}
