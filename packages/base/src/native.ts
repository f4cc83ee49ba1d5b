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
  /** The same on pages of their own, which `sealPages` makes read-only. */
  allocatePages(slot: number, size: number): void;
  sealPages(slot: number): void;
  /** Fills `slot` with a mapping of a whole file, which no write reaches. Returns its size. */
  mapFile(slot: number, path: string, isWritable: boolean): number;
  /** Fills `newSlot` with a read-only mapping of the same open file. */
  remapFile(slot: number, newSlot: number): void;
  /** From a mapped file it copies the file itself, and not the mapping. */
  readBytes(slot: number, offset: number, target: Uint8Array): void;
  writeBytes(slot: number, offset: number, source: Uint8Array): void;
  /** An ArrayBuffer that keeps the bytes alive by itself. Undefined where Node allows none, as in Electron. */
  viewBytes(slot: number, offset: number, length: number): ArrayBuffer | undefined;
  hasViews(): boolean;
  /** Throws DATA_LOSS where the bytes map a file that has been cut short, or are read-only and were written to. */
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

export const BASE_INCLUDE_FOLDER: string = join(import.meta.dirname, "../include");
