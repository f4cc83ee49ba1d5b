import { join } from "node:path";
import { type External, loadAddon } from "@rt/base/internal";

/** `out` and `parent` are slot numbers. */
interface MpiAddon {
  /** Starts MPI, once for the process. A limit of 0 seconds is none. */
  join(
    base: External,
    libraries: readonly string[],
    joinSeconds: number,
    waitSeconds: number,
  ): [rank: number, count: number];
  /** `count` is 1, or that of the job. */
  createChannel(base: External, out: number, name: string, count: number): void;
  splitChannel(base: External, out: number, parent: number, color: number, key: number): void;
  broadcast(base: External, bytes: Uint8Array): void;
}

let addon: MpiAddon | undefined;

export function mpiAddon(): MpiAddon {
  return (addon ??= loadAddon<MpiAddon>(join(import.meta.dirname, ".."), "rt_mpi"));
}
