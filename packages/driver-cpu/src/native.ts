import { join } from "node:path";
import { baseTable, type External, loadAddon } from "@rt/base/internal";

/** Arguments named `slot` and `device` are the `id` of a `Slot`. */
export interface CpuAddon {
  /** Whether this processor has each feature that kernels can ask about, by its name in LLVM. */
  features(): Record<string, boolean>;
  /** How many threads the machine runs at once. Devices that work at the same time divide them. */
  setCapacity(threads: number): void;
  openDevice(slot: number, threads: number, spinNanoseconds: number, keepsDenormals: boolean): void;
  /** With a `systemPath`, the system's loader opens that file, whose contents are `bytes`. */
  addLibraryPlugin(device: number, bytes: Uint8Array, systemPath: string | undefined): void;
  loadKernels(slot: number, device: number, bytes: Uint8Array, constants: Uint32Array, isSystemLibrary: boolean): void;
}

interface Loader {
  initialize(base: External): CpuAddon;
}

let loaded: CpuAddon | undefined;

export function addon(): CpuAddon {
  return (loaded ??= loadAddon<Loader>(join(import.meta.dirname, ".."), "rt_cpu").initialize(baseTable));
}
