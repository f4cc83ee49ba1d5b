import { RtError } from "@rt/base";
import { checkRange } from "@rt/base/internal";
import type { I64, VmBuffer } from "@rt/vm/kit";
import { HalBuffer, WHOLE_BUFFER } from "../core/buffer.ts";
import { allocateConstant } from "../core/constants.ts";
import type { HalDevice } from "../core/device.ts";
import {
  asAllocator,
  asBuffer,
  asBytes,
  asDevice,
  asLength,
  asSize,
  memoryKindFor,
  wrongArgument,
} from "./arguments.ts";
import type { RefArgument as R } from "./arguments.ts";
import { define, type HalFunction } from "./state.ts";

const KERNEL_ALIGNMENT = 64;

/** A range of a `!vm.buffer` as host memory, with no copy where it is a module's constant. */
export function hostBufferOf(source: VmBuffer, offset: number, length: number): HalBuffer {
  checkRange("the !vm.buffer", offset, length, source.byteLength);
  const { native } = source;
  if (native) return HalBuffer.wrap(native.owner, native.offset + offset, length, !source.mutable);
  return HalBuffer.copyOf(undefined, source.window(offset, length));
}

function importBytes(
  device: HalDevice,
  isTry: boolean,
  source: VmBuffer,
  offset: number,
  length: number,
): HalBuffer | null {
  const { native } = source;
  const usableInPlace = device.sharesHostMemory && native && (native.offset + offset) % KERNEL_ALIGNMENT === 0;
  if (usableInPlace) return hostBufferOf(source, offset, length);
  checkRange("the !vm.buffer", offset, length, source.byteLength);
  // A program that only tries has a queued copy to fall back on, which does not hold up this thread.
  return isTry ? null : HalBuffer.copyOf(device, source.window(offset, length));
}

function checkScalarLength(length: number): number {
  if (length >= 0 && length <= 4) return length;
  throw new RtError("INVALID_ARGUMENT", `a scalar in a buffer has at most 4 bytes, but ${length} were asked for`);
}

export function assertBuffer(ref: R, message: R, minimumLength: I64): HalBuffer {
  if (!(ref instanceof HalBuffer)) throw wrongArgument(ref, message, ": expected a !hal.buffer");
  if (ref.byteLength >= asSize(minimumLength)) return ref;
  throw wrongArgument(ref, message, `: expected at least ${minimumLength} bytes`, String(ref.byteLength));
}

export const bufferFunctions: readonly HalFunction[] = [
  define(
    "allocator.select",
    "iiICrID_rI",
    (_s, _f, _types: number, _usage: number, _flags: I64, pairs: (R | I64)[]) => {
      if (pairs.length === 0) throw new RtError("INVALID_ARGUMENT", "expected at least one device to choose from");
      // Of a CPU and a GPU, only the GPU has memory that both reach.
      let chosen = 0;
      for (let at = pairs.length - 2; at >= 0; at -= 2) if (!asDevice(pairs[at] as R).sharesHostMemory) chosen = at;
      return [asDevice(pairs[chosen] as R).retain(), pairs[chosen + 1]];
    },
  ),
  define(
    "allocator.allocate",
    "rIiiI_r",
    (state, frame, allocator: R, _queues: I64, types: number, usage: number, size: I64) => {
      const { device } = asAllocator(allocator);
      return (
        allocateConstant(frame, device, asSize(size), usage) ??
        HalBuffer.allocate(device, asSize(size), memoryKindFor(device, types, asSize(size), state.devices))
      );
    },
  ),
  define(
    "allocator.import",
    "riIiirII_r",
    (
      _s,
      _f,
      allocator: R,
      isTry: number,
      _queues: I64,
      _types: number,
      _usage: number,
      ref: R,
      offset: I64,
      length: I64,
    ) => {
      const source = asBytes(ref);
      const resolved = length === WHOLE_BUFFER ? source.byteLength - asSize(offset) : asSize(length);
      return importBytes(asAllocator(allocator).device, isTry !== 0, source, asSize(offset), resolved);
    },
  ),

  define("buffer.assert", "rrrIii_v", (_s, _f, buffer: R, message: R, allocator: R, minimumLength: I64) => {
    assertBuffer(buffer, message, minimumLength).bringTo(asAllocator(allocator).device);
  }),
  define("buffer.allocation.preserve", "r_v", (_s, _f, buffer: R) => {
    asBuffer(buffer).root.preserveCount++;
  }),
  define("buffer.allocation.discard", "r_i", (_s, _f, buffer: R) =>
    Number(--asBuffer(buffer).root.preserveCount === 0),
  ),
  define("buffer.allocation.is_terminal", "r_i", (_s, _f, buffer: R) =>
    Number(asBuffer(buffer).root.preserveCount === 1),
  ),
  define("buffer.subspan", "rII_r", (_s, _f, buffer: R, offset: I64, length: I64) =>
    asBuffer(buffer).subspan(asSize(offset), asLength(length)),
  ),
  define("buffer.length", "r_I", (_s, _f, buffer: R) => asBuffer(buffer).byteLength),
  define("buffer.load", "rIi_i", (_s, _f, buffer: R, offset: I64, length: number) =>
    asBuffer(buffer).load(asSize(offset), checkScalarLength(length)),
  ),
  define("buffer.store", "irIi_v", (_s, _f, value: number, buffer: R, offset: I64, length: number) => {
    asBuffer(buffer).write(asSize(offset), new Uint8Array(Int32Array.of(value).buffer, 0, checkScalarLength(length)));
  }),
];
