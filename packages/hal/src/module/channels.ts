import type { I64 } from "@rt/vm/kit";
import { HalChannel } from "../core/channel.ts";
import { type CollectiveRange, recordCollective } from "../core/collective.ts";
import { asBufferOrNull, asBytes, asCommandBuffer, asDevice, asLength, asSize, wrongType } from "./arguments.ts";
import type { RefArgument as R } from "./arguments.ts";
import { define, type HalFunction } from "./state.ts";

function asChannel(ref: R): HalChannel {
  if (ref instanceof HalChannel) return ref;
  throw wrongType("hal.channel", ref);
}

function asRange(buffer: R, tableIndex: number, offset: I64, length: I64): CollectiveRange {
  return { buffer: asBufferOrNull(buffer), tableIndex, offset: asSize(offset), length: asLength(length) };
}

export const channelFunctions: readonly HalFunction[] = [
  define(
    "channel.create",
    "rIIrrii_r",
    (_s, _f, device: R, _affinity: I64, _flags: I64, id: R, group: R, rank: number, count: number) =>
      HalChannel.create(asDevice(device), {
        id: id ? asBytes(id).bytes : new Uint8Array(),
        group: group ? asBytes(group).text : "",
        rank,
        count,
      }),
  ),
  define("channel.split", "riiI_r", (_s, _f, parent: R, color: number, key: number) =>
    asChannel(parent).split(color, key),
  ),
  define("channel.rank_and_count", "r_ii", (_s, _f, ref: R) => {
    const { rank, count } = asChannel(ref);
    return [rank, count];
  }),
  define(
    "command_buffer.collective",
    "rriiiirrIIIII_v",
    (
      _s,
      _f,
      commands: R,
      channel: R,
      operation: number,
      parameter: number,
      sendPlace: number,
      receivePlace: number,
      sendBuffer: R,
      receiveBuffer: R,
      sendOffset: I64,
      sendLength: I64,
      receiveOffset: I64,
      receiveLength: I64,
      elementCount: I64,
    ) =>
      recordCollective(asCommandBuffer(commands), {
        channel: asChannel(channel),
        operation,
        parameter,
        send: asRange(sendBuffer, sendPlace, sendOffset, sendLength),
        receive: asRange(receiveBuffer, receivePlace, receiveOffset, receiveLength),
        elementCount: asSize(elementCount),
      }),
  ),
];
