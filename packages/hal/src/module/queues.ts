import { RtError } from "@rt/base";
import { type CallFrame, type I64, type Suspension, VmObject } from "@rt/vm/kit";
import type { HalBuffer } from "../core/buffer.ts";
import { allocateConstant } from "../core/constants.ts";
import type { HalDevice } from "../core/device.ts";
import {
  queueAlloca,
  queueBarrier,
  queueCopy,
  queueDealloca,
  queueExecute,
  queueFill,
  queueUpdate,
} from "../core/queue.ts";
import type { BindingTable } from "../core/queue.ts";
import { waitForRoom } from "../core/waits.ts";
import {
  asBuffer,
  asBufferOrNull,
  asBytes,
  asCommandBuffer,
  asDevice,
  asLength,
  asSubmission,
  asSize,
} from "./arguments.ts";
import { memoryKindFor, type RefArgument as R, wrongType } from "./arguments.ts";
import { hostBufferOf } from "./buffers.ts";
import { rangeOfBytes } from "./command-buffers.ts";
import { define, defineWaiting, type HalFunction } from "./state.ts";

const READ_ACCESS = 1;

/** Part of a module's own bytes, which queues can read from. */
class HalFile extends VmObject {
  readonly content: HalBuffer;

  /** The caller's reference to `content` becomes this object's. */
  constructor(content: HalBuffer) {
    super();
    this.content = content;
  }

  override get typeName(): string {
    return "hal.file";
  }

  protected override destroy(): void {
    this.content.release();
  }
}

function contentOf(file: R): HalBuffer {
  if (file instanceof HalFile) return file.content;
  throw wrongType("hal.file", file);
}

/** A loop that never waits would otherwise queue without bound. */
function keepPace(isFull: boolean, frame: CallFrame): Suspension<void> | undefined {
  return isFull ? waitForRoom(frame) : undefined;
}

function asTable(device: HalDevice, items: readonly (R | I64)[]): BindingTable {
  for (let at = 0; at < items.length; at += 3) {
    const buffer = asBufferOrNull(items[at] as R);
    if (!device.sharesHostMemory && buffer && !buffer.device) buffer.bringTo(device);
    asSize(items[at + 1] as I64);
    asLength(items[at + 2] as I64);
  }
  return items as BindingTable;
}

function defineCopy(name: string, sourceOf: (ref: R) => HalBuffer, targetOf: (ref: R) => HalBuffer): HalFunction {
  return defineWaiting(
    name,
    "rIrrrIrIII_v",
    (_s, frame, device: R, _queues: I64, wait: R, signal: R, source: R, from: I64, target: R, to: I64, length: I64) => {
      const submission = asSubmission(frame, device, wait, signal);
      return keepPace(
        queueCopy(submission, sourceOf(source), asSize(from), targetOf(target), asSize(to), asLength(length)),
        frame,
      );
    },
  );
}

export const queueFunctions: readonly HalFunction[] = [
  define(
    "device.queue.alloca",
    "rIrrIiiII_r",
    (
      state,
      frame,
      device: R,
      _queues: I64,
      wait: R,
      signal: R,
      _pool: I64,
      types: number,
      usage: number,
      size: I64,
    ) => {
      const submission = asSubmission(frame, device, wait, signal);
      const constant = allocateConstant(frame, submission.device, asSize(size), usage);
      if (constant) queueBarrier(submission);
      return (
        constant ??
        queueAlloca(submission, asSize(size), memoryKindFor(submission.device, types, asSize(size), state.devices))
      );
    },
  ),
  define("device.queue.dealloca", "rIrrrI_v", (_s, frame, device: R, _queues: I64, wait: R, signal: R, buffer: R) =>
    queueDealloca(asSubmission(frame, device, wait, signal), asBuffer(buffer)),
  ),
  define("device.queue.barrier", "rIrrI_v", (_s, frame, device: R, _queues: I64, wait: R, signal: R) =>
    queueBarrier(asSubmission(frame, device, wait, signal)),
  ),
  defineWaiting(
    "device.queue.fill",
    "rIrrrIIIiI_v",
    (
      _s,
      frame,
      device: R,
      _queues: I64,
      wait: R,
      signal: R,
      target: R,
      at: I64,
      length: I64,
      pattern: I64,
      width: number,
    ) => {
      const submission = asSubmission(frame, device, wait, signal);
      return keepPace(queueFill(submission, asBuffer(target), asSize(at), asLength(length), pattern, width), frame);
    },
  ),
  defineWaiting(
    "device.queue.update",
    "rIrrrIrIII_v",
    (_s, frame, device: R, _queues: I64, wait: R, signal: R, source: R, from: I64, target: R, to: I64, length: I64) => {
      const submission = asSubmission(frame, device, wait, signal);
      return keepPace(queueUpdate(submission, rangeOfBytes(source, from, length), asBuffer(target), asSize(to)), frame);
    },
  ),
  defineCopy("device.queue.copy", asBuffer, asBuffer),
  defineCopy("device.queue.read", contentOf, asBuffer),
  defineCopy("device.queue.write", asBuffer, (file) => {
    contentOf(file);
    throw new RtError("PERMISSION_DENIED", "a file made from a module's memory can only be read");
  }),
  defineWaiting(
    "device.queue.execute",
    "rIrrrI_v",
    (_s, frame, device: R, _queues: I64, wait: R, signal: R, commands: R) =>
      keepPace(queueExecute(asSubmission(frame, device, wait, signal), asCommandBuffer(commands)), frame),
  ),
  defineWaiting(
    "device.queue.execute.indirect",
    "rIrrrICrIID_v",
    (_s, frame, device: R, _queues: I64, wait: R, signal: R, commands: R, _flags: I64, table: (R | I64)[]) => {
      const submission = asSubmission(frame, device, wait, signal);
      return keepPace(queueExecute(submission, asCommandBuffer(commands), asTable(submission.device, table)), frame);
    },
  ),
  // Nothing is ever held back, so there is nothing to flush.
  define("device.queue.flush", "rI_v", (_s, _f, device: R) => void asDevice(device)),
  define(
    "ex.file.from_memory",
    "rIirIIi_r",
    (_s, _f, device: R, _queues: I64, access: number, source: R, offset: I64, length: I64) => {
      asDevice(device);
      if (access & ~READ_ACCESS) throw new RtError("PERMISSION_DENIED", "a file made from memory can only be read");
      return new HalFile(hostBufferOf(asBytes(source), asSize(offset), asSize(length)));
    },
  ),
];
