// The `hal_loader` module: kernels for inline programs. A dispatch has ended when its import returns.
import {
  asBytes,
  asExecutable,
  asLength,
  asSize,
  constantsOf,
  define,
  defineWaiting,
  HalExecutable,
} from "@rt/hal/internal";
import { type HalBuffer, HalFence, hostBufferOf, queueCommands, waitInCall } from "@rt/hal/internal";
import type { HalFunction, HalState, RefArgument as R } from "@rt/hal/internal";
import { type CallFrame, type I64, Suspension, type VmBuffer } from "@rt/vm/kit";
import { Storage } from "./storage.ts";

/** The hal buffers that stand for the `!vm.buffer`s of one dispatch. Those on the JavaScript heap go by way of a copy. */
class BoundBuffers {
  private readonly buffers = new Map<VmBuffer, HalBuffer>();

  of(source: VmBuffer): HalBuffer {
    if (source instanceof Storage) return source.buffer;
    const buffer = this.buffers.get(source) ?? hostBufferOf(source, 0, source.byteLength);
    this.buffers.set(source, buffer);
    return buffer;
  }

  copyBack(): void {
    for (const [source, buffer] of this.buffers) if (source.mutable && !source.native) buffer.read(0, source.bytes);
  }

  release(): void {
    for (const buffer of this.buffers.values()) buffer.release();
  }
}

function dispatch(
  { devices: [device] }: HalState,
  frame: CallFrame,
  executable: R,
  kernel: I64,
  x: number,
  y: number,
  z: number,
  constants: number[],
  bindings: (R | I64)[],
): Suspension<void> | undefined {
  const bound = new BoundBuffers();
  const ended = HalFence.create();
  const release = (): void => {
    ended.release();
    bound.release();
  };
  let waiting: Suspension<undefined> | undefined;
  try {
    queueCommands({ device, wait: null, signal: ended, frame }, (commands) => {
      commands.dispatch(asExecutable(executable), asSize(kernel), [x, y, z], constants, bindings.length / 3);
      for (let at = 0; at < bindings.length; at += 3) {
        const buffer = bound.of(asBytes(bindings[at] as R));
        commands.bind(buffer, 0, asSize(bindings[at + 1] as I64), asLength(bindings[at + 2] as I64));
      }
    });
    waiting = waitInCall(ended, frame, undefined);
    if (waiting) return new Suspension(waiting.result.then(() => bound.copyBack()).finally(release));
    bound.copyBack();
    return undefined;
  } finally {
    if (!waiting) release();
  }
}

export const loaderFunctions: readonly HalFunction[] = [
  define("executable.query_support", "r_i", ({ devices }, _f, format: R) =>
    Number(devices[0].query("hal.executable.format", asBytes(format).text) ?? 0),
  ),
  define("executable.load", "rrr_r", ({ devices }, _f, format: R, data: R, constants: R) => {
    const source = { format: asBytes(format).text, data: asBytes(data), constants: constantsOf(constants) };
    return new HalExecutable(devices[0], source);
  }),
  define("executable.lookup.function", "rr_I", (_s, _f, executable: R, name: R) =>
    asExecutable(executable).ordinalOf(asBytes(name).text),
  ),
  defineWaiting("executable.dispatch", "rIiiiCiDCrIID_v", dispatch),
  // Releases 3.1 to 3.11 pass the kernel's ordinal in 32 bits.
  defineWaiting("executable.dispatch", "riiiiCiDCrIID_v", dispatch),
];
