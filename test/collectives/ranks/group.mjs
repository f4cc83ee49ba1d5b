// Runs single collectives on a CPU device.
import { borrow } from "@rt/base/internal";
import { Device } from "@rt/hal";
import {
  HalBuffer,
  HalChannel,
  HalFence,
  MemoryKind,
  NO_CALL,
  queueCommands,
  recordCollective,
} from "@rt/hal/internal";
import { openDevice } from "@rt/runtime";
import { TYPES } from "./reference.mjs";

const KINDS = "all_gather all_reduce all_to_all broadcast reduce reduce_scatter send recv send_recv".split(" ");
export const REDUCTIONS = ["sum", "product", "minimum", "maximum", "average"];

const handle = await openDevice("local-task");
export const device = borrow(handle, Device, "device");

export function createChannel(request = {}) {
  return HalChannel.create(device, { id: new Uint8Array(), group: "", rank: -1, count: -1, ...request });
}

export function operationOf({ kind, reduction, type }) {
  return KINDS.indexOf(kind) | ((REDUCTIONS.indexOf(reduction) + 1) << 8) | (Object.keys(TYPES).indexOf(type) << 16);
}

export function pairOf(target, source) {
  return (target & 0xffff) | (source << 16);
}

export function range(buffer, offset, length) {
  return { buffer, tableIndex: 0, offset, length };
}

/** Resolves once the collective has ended. */
export async function submit(collective, frame = NO_CALL) {
  const done = HalFence.create(device);
  try {
    queueCommands({ device, wait: null, signal: done, frame }, (commands) => recordCollective(commands, collective));
    await done.toHandle().wait();
  } finally {
    done.release();
  }
}

/**
 * Sends `data`, and gives the `resultLength` bytes received. Both lie in one buffer, by default apart and at odd offsets.
 */
export async function collect(channel, request) {
  const { data = new Uint8Array(), resultLength = data.length, parameter = 0, count, frame } = request;
  const { sendOffset = 1, receiveOffset = data.length + 3 } = request;
  const size = Math.max(sendOffset + data.length, receiveOffset + resultLength);
  const buffer = HalBuffer.allocate(device, size, MemoryKind.device);
  try {
    buffer.write(0, new Uint8Array(size).fill(0xee));
    buffer.write(sendOffset, data);
    const send = range(buffer, sendOffset, data.length);
    const receive = range(buffer, receiveOffset, resultLength);
    await submit({ channel, operation: operationOf(request), parameter, send, receive, elementCount: count }, frame);
    const result = new Uint8Array(resultLength);
    buffer.read(receiveOffset, result);
    return result;
  } finally {
    buffer.release();
  }
}

export async function sumOf(channel, values, frame) {
  const data = new Uint8Array(Int32Array.from(values).buffer);
  const request = { kind: "all_reduce", reduction: "sum", type: "si32", count: values.length, data, frame };
  return [...new Int32Array((await collect(channel, request)).buffer)];
}
