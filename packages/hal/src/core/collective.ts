// What each collective reads and writes.
import { RtError } from "@rt/base";
import { checkSize } from "@rt/base/internal";
import { type HalBuffer, WHOLE_BUFFER } from "./buffer.ts";
import type { HalChannel } from "./channel.ts";
import type { HalCommandBuffer } from "./command-buffer.ts";

// Each list is in the order of the numbers in an operation: kind | reduction << 8 | element type << 16.
const KINDS = [
  "all_gather",
  "all_reduce",
  "all_to_all",
  "broadcast",
  "reduce",
  "reduce_scatter",
  "send",
  "recv",
  "send_recv",
] as const;
const REDUCTIONS = ["none", "sum", "product", "minimum", "maximum", "average"] as const;
const ELEMENT_SIZES = [1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2];
const NO_RANK = -1;

type Kind = (typeof KINDS)[number];

/** Part of `buffer`, or with none of the buffer at `tableIndex` in each submission's table. */
export interface CollectiveRange {
  readonly buffer: HalBuffer | null;
  readonly tableIndex: number;
  readonly offset: number;
  readonly length: number;
}

export interface Collective {
  readonly channel: HalChannel;
  readonly operation: number;
  /** The root or the other rank. For send_recv, the target in the low 16 bits and the source in the high ones. */
  readonly parameter: number;
  readonly send: CollectiveRange;
  readonly receive: CollectiveRange;
  readonly elementCount: number;
}

function decode(operation: number): { kind: Kind; elementSize: number } {
  const kind = KINDS[operation & 0xff];
  const reduction = REDUCTIONS[(operation >> 8) & 0xff];
  const elementSize = ELEMENT_SIZES[operation >>> 16];
  if (!kind || !reduction || !elementSize) {
    throw new RtError("UNIMPLEMENTED", `the collective operation 0x${(operation >>> 0).toString(16)} is unknown`);
  }
  if (reduction === "none" && kind.includes("reduce"))
    throw new RtError("INVALID_ARGUMENT", `${kind} needs a reduction`);
  return { kind, elementSize };
}

/** How many times the element count this rank sends and receives. Undefined is a side that it does not use. */
function sharesOf(kind: Kind, { channel, parameter }: Collective): [send?: number, receive?: number] {
  function checkRank(rank: number): number {
    if (rank >= 0 && rank < channel.count) return rank;
    throw new RtError(
      "OUT_OF_RANGE",
      `${kind} names rank ${rank}, but its channel has ranks 0 to ${channel.count - 1}`,
    );
  }
  switch (kind) {
    case "all_gather":
      return [1, channel.count];
    case "all_reduce":
    case "all_to_all":
      return [1, 1];
    case "reduce_scatter":
      return [channel.count, 1];
    case "broadcast":
      return [checkRank(parameter) === channel.rank ? 1 : undefined, 1];
    case "reduce":
      return [1, checkRank(parameter) === channel.rank ? 1 : undefined];
    case "send":
      checkRank(parameter);
      return [1, undefined];
    case "recv":
      checkRank(parameter);
      return [undefined, 1];
    case "send_recv": {
      const [target, source] = [(parameter << 16) >> 16, parameter >> 16];
      for (const rank of [target, source]) if (rank !== NO_RANK) checkRank(rank);
      return [target === NO_RANK ? undefined : 1, 1];
    }
  }
}

function lengthOf({ buffer, offset, length }: CollectiveRange): number {
  if (buffer) return buffer.lengthOf(offset, length);
  return length === WHOLE_BUFFER ? Infinity : length;
}

function fills(range: CollectiveRange, length: number): boolean {
  return lengthOf(range) === length;
}

function driverCountOf(kind: Kind, elementSize: number, { channel, send, receive, elementCount }: Collective): number {
  const part = elementCount / channel.count;
  if (kind === "all_to_all" && !Number.isInteger(part)) {
    throw new RtError(
      "INVALID_ARGUMENT",
      `all_to_all cannot share ${elementCount} elements among ${channel.count} ranks`,
    );
  }
  // The `hal` module defines all_gather's count as what each rank sends, but the compiler passes that of the result.
  const countsResult =
    kind === "all_gather" && fills(receive, elementCount * elementSize) && fills(send, part * elementSize);
  return countsResult && Number.isInteger(part) ? part : elementCount;
}

/** Checks a collective and records it with exactly the bytes that it touches, so that drivers need check nothing. */
export function recordCollective(commands: HalCommandBuffer, collective: Collective): void {
  const { channel, operation, parameter, send } = collective;
  const { kind, elementSize } = decode(operation);
  const [sendShare, receiveShare] = sharesOf(kind, collective);
  const count = driverCountOf(kind, elementSize, collective);

  function narrow(range: CollectiveRange, share: number | undefined, verb: string): CollectiveRange | undefined {
    if (share === undefined || count === 0) return undefined;
    const length = checkSize(`the size of ${kind}`, share * count * elementSize);
    if (length <= lengthOf(range)) return { ...range, length };
    throw new RtError(
      "OUT_OF_RANGE",
      `${kind} over ${channel.count} ${channel.count === 1 ? "rank" : "ranks"} ${verb} ${length} bytes, but its buffer ` +
        `has ${lengthOf(range)}; was the program compiled for another number of ranks?`,
    );
  }

  const isRootWithoutCopy = kind === "broadcast" && sendShare !== undefined && lengthOf(collective.receive) === 0;
  const source = narrow(send, sendShare, "sends");
  const target = isRootWithoutCopy ? source : narrow(collective.receive, receiveShare, "receives");
  if (!isRootWithoutCopy) target?.buffer?.checkWritable();
  commands.collective(channel, operation, parameter, count);
  for (const range of [source, target]) {
    if (range) commands.bind(range.buffer, range.tableIndex, range.offset, range.length);
    else commands.bindNothing();
  }
}
