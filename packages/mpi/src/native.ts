import { join } from "node:path";
import { baseTable, type External, loadAddon } from "@rt/base/kit";

/** `out` and `parent` are slot numbers. */
interface MpiAddon {
  /** Starts MPI, once for the process. A limit of 0 seconds is none. */
  join(libraries: readonly string[], joinSeconds: number, waitSeconds: number): [rank: number, count: number];
  /** `count` is 1, or that of the job. */
  createChannel(out: number, name: string, count: number): void;
  splitChannel(out: number, parent: number, color: number, key: number): void;
  broadcast(bytes: Uint8Array): void;
}

let addon: MpiAddon | undefined;

export function mpiAddon(): MpiAddon {
  return (addon ??= loadAddon<{ initialize(base: External): MpiAddon }>(
    join(import.meta.dirname, ".."),
    "rt_mpi",
  ).initialize(baseTable));
}
