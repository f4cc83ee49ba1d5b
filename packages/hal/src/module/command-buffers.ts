import { RtError } from "@rt/base";
import type { I64 } from "@rt/vm/kit";
import type { HalBuffer } from "../core/buffer.ts";
import { HalCommandBuffer } from "../core/command-buffer.ts";
import {
  asBuffer,
  asBufferOrNull,
  asBytes,
  asCommandBuffer,
  asDevice,
  asExecutable,
  asLength,
  asSize,
} from "./arguments.ts";
import type { RefArgument as R } from "./arguments.ts";
import { define, type HalFunction } from "./state.ts";

const ONE_SHOT = 1;
/** Of a dispatch's binding: an unused number, its place in the table, its buffer, an offset and a length. */
const BINDING_ITEMS = 5;
const WORKGROUP_COUNT_BYTES = 12;

function bindRange(commands: HalCommandBuffer, buffer: R, place: number, offset: I64, length: I64): void {
  commands.bind(asBufferOrNull(buffer), place, asSize(offset), asLength(length));
}

function bindTarget(commands: HalCommandBuffer, buffer: R, place: number, offset: I64, length: I64): void {
  asBufferOrNull(buffer)?.checkWritable();
  bindRange(commands, buffer, place, offset, length);
}

function bindKernelRanges(commands: HalCommandBuffer, bindings: readonly (R | I64)[]): void {
  for (let at = 0; at < bindings.length; at += BINDING_ITEMS) {
    const buffer = asBufferOrNull(bindings[at + 2] as R);
    if (buffer && !buffer.device) buffer.bringTo(commands.device);
    commands.bind(
      buffer,
      bindings[at + 1] as number,
      asSize(bindings[at + 3] as I64),
      asLength(bindings[at + 4] as I64),
    );
  }
}

/** `finalize` would find this too, but its backtrace would not name the copy's line. */
function checkApart(source: HalBuffer, from: number, target: HalBuffer, to: number, length: number): void {
  const [start, end] = [source.offset + from, target.offset + to];
  if (source.root !== target.root || Math.abs(start - end) >= length) return;
  const where = `${length} bytes from offset ${start} to offset ${end} of one buffer`;
  throw new RtError("INVALID_ARGUMENT", `the source and target of a copy overlap: ${where}`);
}

export function rangeOfBytes(source: R, offset: I64, length: I64): Uint8Array {
  return asBytes(source).window(asSize(offset), asSize(length));
}

/** For hints that change no result. */
function ignore(_state: unknown, _frame: unknown, commands: R): void {
  asCommandBuffer(commands);
}

export const commandBufferFunctions: readonly HalFunction[] = [
  define(
    "command_buffer.create",
    "riiIi_r",
    (_s, _f, device: R, modes: number) => new HalCommandBuffer(asDevice(device), (modes & ONE_SHOT) === 0),
  ),
  define("command_buffer.finalize", "r_v", (_s, _f, commands: R) => asCommandBuffer(commands).finalize()),
  define("command_buffer.begin_debug_group", "rr_v", ignore),
  define("command_buffer.end_debug_group", "r_v", ignore),
  define("command_buffer.advise_buffer", "rrIIIi_v", ignore),
  // All memory that the host and a device share is coherent.
  define("command_buffer.flush_buffer", "rirII_v", ignore),
  define("command_buffer.invalidate_buffer", "rirII_v", ignore),
  define("command_buffer.execution_barrier", "riiI_v", (_s, _f, commands: R) => asCommandBuffer(commands).barrier()),
  define(
    "command_buffer.fill_buffer",
    "rrIIiIiI_v",
    (_s, _f, ref: R, target: R, offset: I64, length: I64, place: number, pattern: I64, patternLength: number) => {
      const commands = asCommandBuffer(ref);
      commands.fill(pattern, patternLength);
      bindTarget(commands, target, place, offset, length);
    },
  ),
  define(
    "command_buffer.update_buffer",
    "rrIrIIiI_v",
    (_s, _f, ref: R, source: R, sourceOffset: I64, target: R, offset: I64, length: I64, place: number) => {
      const commands = asCommandBuffer(ref);
      commands.update(rangeOfBytes(source, sourceOffset, length));
      bindTarget(commands, target, place, offset, length);
    },
  ),
  define(
    "command_buffer.copy_buffer",
    "riirIrIII_v",
    (_s, _f, ref: R, sourcePlace: number, place: number, source: R, from: I64, target: R, to: I64, length: I64) => {
      const commands = asCommandBuffer(ref);
      if (source && target) checkApart(asBuffer(source), asSize(from), asBuffer(target), asSize(to), asLength(length));
      commands.copy();
      bindRange(commands, source, sourcePlace, from, length);
      bindTarget(commands, target, place, to, length);
    },
  ),
  define(
    "command_buffer.dispatch",
    "rrIiiiICiDCiirIID_v",
    (
      _s,
      _f,
      ref: R,
      executable: R,
      kernel: I64,
      x: number,
      y: number,
      z: number,
      _flags: I64,
      constants: number[],
      bindings: (R | I64)[],
    ) => {
      const commands = asCommandBuffer(ref);
      commands.dispatch(
        asExecutable(executable),
        asSize(kernel),
        [x, y, z],
        constants,
        bindings.length / BINDING_ITEMS,
      );
      bindKernelRanges(commands, bindings);
    },
  ),
  define(
    "command_buffer.dispatch.indirect",
    "rrIirIICiDCiirIID_v",
    (
      _s,
      _f,
      ref: R,
      executable: R,
      kernel: I64,
      countPlace: number,
      countBuffer: R,
      countOffset: I64,
      _flags: I64,
      constants: number[],
      bindings: (R | I64)[],
    ) => {
      const commands = asCommandBuffer(ref);
      commands.dispatch(
        asExecutable(executable),
        asSize(kernel),
        undefined,
        constants,
        bindings.length / BINDING_ITEMS,
      );
      bindKernelRanges(commands, bindings);
      bindRange(commands, countBuffer, countPlace, countOffset, WORKGROUP_COUNT_BYTES);
    },
  ),
];
