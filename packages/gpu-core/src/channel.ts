import { broadcastBytes, type ChannelRequest, joinJob, RtError } from "@rt/hal/driver";

/** What NCCL needs to join a group. */
export interface Membership {
  readonly id: Uint8Array;
  readonly rank: number;
  readonly count: number;
}

const ID_LENGTH = 128;
const THE_JOBS_OWN = -1;

function placeOf(request: ChannelRequest): [rank: number, count: number] {
  const isStated = request.rank !== THE_JOBS_OWN && request.count !== THE_JOBS_OWN;
  const job = isStated || request.count === 1 ? { rank: 0, count: 1 } : joinJob();
  const rank = request.rank === THE_JOBS_OWN ? job.rank : request.rank;
  const count = request.count === THE_JOBS_OWN ? job.count : request.count;
  if (rank >= 0 && rank < count) return [rank, count];
  throw new RtError("INVALID_ARGUMENT", `the program asks to be rank ${rank} of ${count}, which cannot be`);
}

/** Where the program brings no id of NCCL's, the job's first rank makes one and MPI hands it round. */
export function resolveMembership(request: ChannelRequest, makeId: () => Uint8Array): Membership {
  const [rank, count] = placeOf(request);
  if (count === 1) return { id: makeId(), rank, count };
  if (request.id.length === ID_LENGTH && request.id.some(Boolean)) return { id: request.id, rank, count };

  const job = joinJob();
  if (job.count !== count) {
    const asked = `the program asks for ${count} ranks, but its job has ${job.count}`;
    throw new RtError("FAILED_PRECONDITION", `${asked}; start it with mpirun -n ${count}`);
  }
  const id = new Uint8Array(ID_LENGTH);
  try {
    if (job.rank === 0) id.set(makeId());
  } finally {
    // Zeros tell the others of a failure, so that they do not wait for ever.
    broadcastBytes(id);
  }
  if (id.some(Boolean)) return { id, rank, count };
  throw new RtError("ABORTED", "rank 0 could not make the id of the group; its own error says why");
}
