// `createChannel` and `splitChannel` for a device whose memory is the host's.
import { RtError } from "@rt/base";
import type { Slot } from "@rt/base/kit";
import { joinJob } from "./job.ts";
import { mpiAddon } from "./native.ts";

/** What names a group of ranks. A rank or count of -1 asks for the job's own. */
export interface ChannelRequest {
  readonly id: Uint8Array;
  readonly group: string;
  readonly rank: number;
  readonly count: number;
}

const THE_JOBS_OWN = -1;

export function createHostChannel(request: ChannelRequest, slot: Slot): void {
  const { rank, count } = request.count === 1 ? { rank: 0, count: 1 } : joinJob();
  if (![rank, THE_JOBS_OWN].includes(request.rank) || ![count, THE_JOBS_OWN].includes(request.count)) {
    const wantedRank = request.rank === THE_JOBS_OWN ? rank : request.rank;
    const wantedCount = request.count === THE_JOBS_OWN ? count : request.count;
    const advice =
      wantedCount === count ? "split a channel to reorder ranks" : `start it with mpirun -n ${wantedCount}`;
    throw new RtError(
      "FAILED_PRECONDITION",
      `the program asks to be rank ${wantedRank} of ${wantedCount}, but this process is rank ${rank} of ${count}; ${advice}`,
    );
  }
  const name = `${Buffer.from(request.id).toString("hex")}/${request.group}`;
  mpiAddon().createChannel(slot.id, name, count);
}

/** A `color` of -1 takes part in the split, and leaves `slot` empty. */
export function splitHostChannel(parent: Slot, color: number, key: number, slot: Slot): void {
  mpiAddon().splitChannel(slot.id, parent.id, color, key);
}
