import { join } from "node:path";
import { baseTable, type External, loadAddon } from "@rt/hal/driver";

/** Arguments named `slot` and `device` are the `id` of a `Slot`. */
export interface CpuAddon {
  /** Whether this processor has each feature that kernels can ask about, by its name in LLVM. */
  features(): Record<string, boolean>;
  /** How many threads the machine runs at once. Devices that work at the same time divide them. */
  setCapacity(threads: number): void;
  openDevice(slot: number, threads: number, spinNanoseconds: number, keepsDenormals: boolean): void;
  /** With a `systemPath`, the system's loader opens that file, whose contents are `bytes`. */
  addLibraryPlugin(device: number, bytes: Uint8Array, systemPath: string | undefined): void;
  /**
   * On a worker thread: takes the calls of imports, whose names each end with a NUL. `answer` returns the reason for a
   * failure. Returns the number that `addScriptPlugin` takes.
   */
  serveImports(names: string, answer: (index: number, parameters: number) => string | undefined): number;
  /** During `answer`: the kernel's memory from an address to the end of its buffer. It is detached afterwards. */
  viewKernelMemory(address: number): ArrayBuffer;
  addScriptPlugin(device: number, server: number): void;
  /** Returns false, and loads nothing, where the kernels import those of @rt/kernels and `ownKernels` is not their table. */
  loadKernels(
    slot: number,
    device: number,
    bytes: Uint8Array,
    constants: Uint32Array,
    isSystemLibrary: boolean,
    ownKernels: External | undefined,
  ): boolean;
}

interface Loader {
  initialize(base: External): CpuAddon;
}

let loaded: CpuAddon | undefined;

export function addon(): CpuAddon {
  return (loaded ??= loadAddon<Loader>(join(import.meta.dirname, ".."), "rt_cpu").initialize(baseTable));
}
