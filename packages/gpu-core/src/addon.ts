import { baseTable, type External, loadAddon } from "@rt/hal/driver";
import type { Vendor } from "./vendor.ts";

/** A library's title, what to do where it is missing, then the names and paths to try. */
export type LibraryRequest = readonly [title: string, advice: string, ...candidates: string[]];

/** native/binding.cc. Slots go by their ids. */
export interface GpuAddon {
  listDevices(library: LibraryRequest): [name: string, uuid: Buffer, architecture: string, memoryBytes: number][];
  openDevice(slot: number, library: LibraryRequest, ordinal: number, usesGraphs: boolean, isBlocking: boolean): void;
  /** `numbers` holds seven uint32s for each kernel: image, block x, y and z, shared bytes, constants and bindings. */
  loadExecutable(slot: number, device: number, images: Uint8Array[], names: string[], numbers: Uint8Array): void;
  makeChannelId(device: number, library: LibraryRequest): Uint8Array;
  joinChannel(slot: number, device: number, library: LibraryRequest, id: Uint8Array, rank: number, count: number): void;
  splitChannel(slot: number, parent: number, color: number, key: number): void;
}

export function loadGpuAddon(vendor: Vendor): GpuAddon {
  return loadAddon<{ initialize(base: External): GpuAddon }>(vendor.packageFolder, `rt_${vendor.name}`).initialize(
    baseTable,
  );
}
