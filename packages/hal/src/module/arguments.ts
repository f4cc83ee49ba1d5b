// Checks of what a program passes to an import: any reference may be of any type, and any i64 of any size.
import { RtError } from "@rt/base";
import { formatTensorType } from "@rt/formats/elements";
import { type CallFrame, type I64, VmBuffer, type VmObject } from "@rt/vm/kit";
import { HalBuffer, MemoryKind, WHOLE_BUFFER } from "../core/buffer.ts";
import { HalBufferView } from "../core/buffer-view.ts";
import { HalCommandBuffer } from "../core/command-buffer.ts";
import { HalAllocator, HalDevice } from "../core/device.ts";
import { HalExecutable } from "../core/executable.ts";
import { HalFence } from "../core/fence.ts";
import type { Submission } from "../core/queue.ts";

export type RefArgument = VmObject | null;

function nameOf(ref: RefArgument): string {
  return ref ? `a !${ref.typeName}` : "null";
}

export function wrongType(expected: string, actual: RefArgument): RtError {
  return new RtError("INVALID_ARGUMENT", `an argument: expected a !${expected}, but got ${nameOf(actual)}`);
}

/** The details of an error from the checks that a function makes of its arguments, before it does anything else. */
export type ArgumentDetails = {
  readonly kind: "argument";
  /** What the program calls the argument, if anything. */
  readonly label: string | undefined;
  /** What `describeArgument` says of it. */
  readonly actual: string;
};

export function describeArgument(ref: RefArgument): string {
  return ref instanceof HalBufferView ? formatTensorType(ref.shape, ref.type) : nameOf(ref);
}

/** `labelText` is the program's name for the argument, which `problem` follows in the message. */
export function wrongArgument(ref: RefArgument, labelText: RefArgument, problem: string, came?: string): RtError {
  const label = labelText ? asBytes(labelText).text : undefined;
  const details: ArgumentDetails = { kind: "argument", label, actual: describeArgument(ref) };
  const message = `${label ?? "an argument"}${problem}, but got ${came ?? details.actual}`;
  return new RtError("INVALID_ARGUMENT", message, { details });
}

// One function for each type keeps each `instanceof` monomorphic.
export function asDevice(ref: RefArgument): HalDevice {
  if (ref instanceof HalDevice) return ref;
  throw wrongType("hal.device", ref);
}

export function asAllocator(ref: RefArgument): HalAllocator {
  if (ref instanceof HalAllocator) return ref;
  throw wrongType("hal.allocator", ref);
}

export function asBuffer(ref: RefArgument): HalBuffer {
  if (ref instanceof HalBuffer) return ref;
  throw wrongType("hal.buffer", ref);
}

export function asBufferOrNull(ref: RefArgument): HalBuffer | null {
  return ref === null ? null : asBuffer(ref);
}

export function asBufferView(ref: RefArgument): HalBufferView {
  if (ref instanceof HalBufferView) return ref;
  throw wrongType("hal.buffer_view", ref);
}

export function asCommandBuffer(ref: RefArgument): HalCommandBuffer {
  if (ref instanceof HalCommandBuffer) return ref;
  throw wrongType("hal.command_buffer", ref);
}

export function asExecutable(ref: RefArgument): HalExecutable {
  if (ref instanceof HalExecutable) return ref;
  throw wrongType("hal.executable", ref);
}

export function asFenceOrNull(ref: RefArgument): HalFence | null {
  if (ref === null || ref instanceof HalFence) return ref;
  throw wrongType("hal.fence", ref);
}

export function asBytes(ref: RefArgument): VmBuffer {
  if (ref instanceof VmBuffer) return ref;
  throw wrongType("vm.buffer", ref);
}

export function asSize(value: I64): number {
  if (typeof value === "number" && value >= 0) return value;
  throw new RtError("OUT_OF_RANGE", `expected a size or an offset from 0 to 2^53, but got ${value}`);
}

/** A size, or WHOLE_BUFFER. */
export function asLength(value: I64): number {
  return value === WHOLE_BUFFER ? WHOLE_BUFFER : asSize(value);
}

export function asSubmission(
  frame: CallFrame,
  device: RefArgument,
  wait: RefArgument,
  signal: RefArgument,
): Submission {
  return { device: asDevice(device), wait: asFenceOrNull(wait), signal: asFenceOrNull(signal), frame };
}

const HOST_VISIBLE = 1 << 1;
const DEVICE_LOCAL = 1 << 5;
const MAX_STAGING_BYTES = 1 << 16;

/** The host can read and write every buffer, so the program's memory type is only a hint of where that is cheapest. */
export function memoryKindFor(
  device: HalDevice,
  memoryTypes: number,
  byteLength: number,
  programDevices: readonly HalDevice[] = [],
): MemoryKind {
  if (device.sharesHostMemory || (memoryTypes & HOST_VISIBLE) === 0) return MemoryKind.device;
  // A CPU's kernels may use it in place, and for them it is more than a hint.
  if (programDevices.some((other) => other.sharesHostMemory)) return MemoryKind.staging;
  return (memoryTypes & DEVICE_LOCAL) === 0 || byteLength <= MAX_STAGING_BYTES ? MemoryKind.staging : MemoryKind.device;
}
