import { join } from "node:path";
import { loadAddon, nativeError } from "./addon.ts";

/** A native value that JavaScript can only pass on. */
export type External = object;

/** Counts for the whole process, all worker threads included. */
export interface MemoryStatistics {
  /** Blocks of native memory and their bytes, those that a device's pool keeps included. */
  readonly liveAllocations: number;
  readonly liveBytes: number;
  readonly peakBytes: number;
  readonly totalAllocations: number;
  readonly mappedBytes: number;
  /** Native objects of every kind: buffers, semaphores, devices and so on. */
  readonly liveObjects: number;
}

/** Arguments named `slot` are the `id` of a `Slot`. */
export interface BaseAddon {
  /** Returns the `rt_base` table of rt/base.h. */
  initialize(makeError: typeof nativeError): External;
  /** A new empty slot, and the external whose collection empties and frees it. */
  newSlot(): [id: number, guard: External];
  clearSlot(slot: number): void;
  /** Fills `slot` with zeroed bytes. */
  allocateBytes(slot: number, size: number): void;
  /** Fills `slot` with a private, copy-on-write mapping of a whole file. Returns its size. */
  mapFile(slot: number, path: string): number;
  /** Fills `newSlot` with another private mapping of the same open file. */
  remapFile(slot: number, newSlot: number): void;
  /** Copies from a mapped file itself, and not from the mapping. */
  readFileBytes(slot: number, offset: number, target: Uint8Array): void;
  /** An ArrayBuffer that keeps the bytes alive by itself. */
  viewBytes(slot: number, offset: number, length: number): ArrayBuffer;
  /** Throws DATA_LOSS where the bytes map a file that has been cut short. */
  checkBytes(slot: number): void;
  /** Makes `count` requests fail, from the `nth` one after now. A count of 0 ends it. Returns how many failed since the last call. */
  failAllocations(nth: number, count: number): number;
  statistics(): MemoryStatistics;
}

export const addon: BaseAddon = loadAddon(join(import.meta.dirname, ".."), "rt_base");

/** What the other addons are initialized with. */
export const baseTable: External = addon.initialize(nativeError);

export function memoryStatistics(): MemoryStatistics {
  return addon.statistics();
}

/** For tests: makes `count` allocations fail, from the `nth` one after now. Returns how many failed since the last call. */
export function failAllocations(nth: number, count: number = 1): number {
  return addon.failAllocations(nth, count);
}
