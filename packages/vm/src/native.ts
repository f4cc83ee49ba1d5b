import { join } from "node:path";
import { baseTable, type External, loadAddon } from "@rt/base/internal";

/** Bytes are named by their slots. With `offLoop`, the work runs on Node's thread pool and the result is a promise. */
interface VmAddon {
  copy(source: number, target: number, offLoop: boolean): unknown;
  /** The CRC-32 of each part. `parts` has an offset and a length for each. */
  checksum(image: number, parts: Float64Array, offLoop: boolean): number[] | Promise<number[]>;
}

const { initialize } = loadAddon<{ initialize(base: External): VmAddon }>(join(import.meta.dirname, ".."), "rt_vm");

export const addon: VmAddon = initialize(baseTable);
