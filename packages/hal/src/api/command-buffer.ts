import { borrow, checkSize, invalidArgument } from "@rt/base/internal";
import { defineHandle } from "@rt/vm/internal";
import { Ref } from "@rt/vm/kit";
import { type HalBuffer, WHOLE_BUFFER } from "../core/buffer.ts";
import { HalCommandBuffer } from "../core/command-buffer.ts";
import type { HalExecutable } from "../core/executable.ts";
import { bytesOf } from "../core/host-copy.ts";
import { DeviceBuffer } from "./buffer.ts";
import { Executable } from "./executable.ts";

/** Part of a buffer, or of the buffer at `index` in the binding table of each submission. The default is all of it. */
export type Binding =
  | DeviceBuffer
  | { readonly buffer: DeviceBuffer; readonly offset?: number; readonly length?: number }
  | { readonly index: number; readonly offset?: number; readonly length?: number };

export interface Dispatch {
  readonly executable: Executable;
  /** A name or an ordinal. */
  readonly kernel: string | number;
  /** One to three counts, or the 12 bytes that will hold three when the dispatch starts. */
  readonly workgroups: readonly number[] | Binding;
  readonly constants?: readonly number[];
  readonly bindings: readonly Binding[];
}

/** The arguments of `HalCommandBuffer.bind`. */
type Range = [buffer: HalBuffer | null, index: number, offset: number, length: number];

export function rangeOf(binding: Binding, what: string): Range {
  if (typeof binding !== "object" || binding === null)
    throw invalidArgument(what, "a buffer or a range of one", binding);
  const fields = binding instanceof Ref ? { buffer: binding } : binding;
  const { buffer, index, offset = 0, length = WHOLE_BUFFER } = fields as Record<string, number | undefined>;
  if (index !== undefined) return [null, index, offset, length];
  return [borrow<HalBuffer>(buffer, DeviceBuffer, what), 0, offset, length];
}

function targetOf(binding: Binding): Range {
  const range = rangeOf(binding, "target");
  range[0]?.checkWritable();
  return range;
}

function words(what: string, values: readonly number[], least: number): number[] {
  if (!Array.isArray(values)) throw invalidArgument(what, "an array", values);
  return Array.from(values, (value) => {
    if (Number.isInteger(value) && value >= least && value < 2 ** 32) return value;
    throw invalidArgument(what, "32-bit integers", value);
  });
}

/** Commands for a device, to submit any number of times. Those with no barrier between them may overlap. */
export class CommandBuffer extends Ref<HalCommandBuffer> {
  barrier(): this {
    this.target.barrier();
    return this;
  }

  /** Repeats the lowest `patternLength` bytes of `pattern`: 1, 2, 4 or 8. */
  fill(target: Binding, pattern: number | bigint, patternLength: number = 4): this {
    if (typeof pattern !== "bigint" && !Number.isInteger(pattern))
      throw invalidArgument("pattern", "an integer", pattern);
    if (![1, 2, 4, 8].includes(patternLength)) throw invalidArgument("patternLength", "1, 2, 4 or 8", patternLength);
    return this.record([targetOf(target)], (commands) => commands.fill(pattern, patternLength));
  }

  /** Writes `data`, as it is now, to the start of `target`. */
  update(target: Binding, data: ArrayBufferView): this {
    const range = targetOf(target);
    const bytes = bytesOf(data, "data");
    if (range[3] === WHOLE_BUFFER || range[3] > bytes.byteLength) range[3] = bytes.byteLength;
    return this.record([range], (commands) => commands.update(bytes));
  }

  /** Copies all of `source` to the start of `target`. */
  copy(source: Binding, target: Binding): this {
    return this.record([rangeOf(source, "source"), targetOf(target)], (commands) => commands.copy());
  }

  dispatch(dispatch: Dispatch): this {
    const { executable, kernel, workgroups, constants = [], bindings } = Object(dispatch) as Dispatch;
    if (!Array.isArray(bindings)) throw invalidArgument("bindings", "an array", bindings);
    const ranges = Array.from(bindings, (binding) => rangeOf(binding, "a binding"));
    const bindingCount = ranges.length;
    const values = words("constants", constants, -(2 ** 31));
    let counts: [number, number, number] | undefined;
    if (Array.isArray(workgroups)) {
      const [x = 1, y = 1, z = 1, extra] = words("workgroups", workgroups, 0);
      if (extra !== undefined) throw invalidArgument("workgroups", "at most 3 counts", workgroups);
      counts = [x, y, z];
    } else {
      ranges.push(rangeOf(workgroups as Binding, "workgroups"));
    }
    const kernels = borrow<HalExecutable>(executable, Executable, "executable");
    const ordinal = typeof kernel === "string" ? kernels.ordinalOf(kernel) : checkSize("kernel", kernel);
    return this.record(ranges, (commands) => commands.dispatch(kernels, ordinal, counts, values, bindingCount));
  }

  /** Checks every command, and ends the recording. */
  finalize(): this {
    this.target.finalize();
    return this;
  }

  private record(ranges: readonly Range[], begin: (commands: HalCommandBuffer) => void): this {
    const commands = this.target;
    begin(commands);
    for (const range of ranges) commands.bind(...range);
    return this;
  }
}

defineHandle(HalCommandBuffer, CommandBuffer);
