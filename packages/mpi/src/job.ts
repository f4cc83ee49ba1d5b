import { RtError } from "@rt/base";
import { launchedCount, librariesForLauncher, secondsSetting } from "./launcher.ts";
import { mpiAddon } from "./native.ts";

export interface JobPlace {
  readonly rank: number;
  readonly count: number;
}

const JOIN_SECONDS = 60;
const WAIT_SECONDS = 600;

/** Waits until every rank has called it. A process that no launcher started is rank 0 of 1, and loads no MPI. */
export function joinJob(): JobPlace {
  const libraries = librariesForLauncher();
  if (!libraries) return { rank: 0, count: 1 };
  const joinSeconds = secondsSetting("RT_MPI_JOIN_TIMEOUT", JOIN_SECONDS);
  const waitSeconds = secondsSetting("RT_MPI_TIMEOUT", WAIT_SECONDS);
  const [rank, count] = mpiAddon().join(libraries, joinSeconds, waitSeconds);
  const expected = launchedCount() ?? count;
  if (count === expected) return { rank, count };
  throw new RtError(
    "FAILED_PRECONDITION",
    `the launcher started ${expected} ranks, but the MPI library found ${count}; ` +
      "name the library that belongs to this launcher in RT_MPI_LIBRARY",
  );
}

/** Gives every rank the `bytes` of rank 0, in place. All ranks call it in the same order. */
export function broadcastBytes(bytes: Uint8Array): void {
  if (joinJob().count > 1) mpiAddon().broadcast(bytes);
}
