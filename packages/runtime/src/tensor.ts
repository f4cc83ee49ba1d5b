import { RtError } from "@rt/base";
import { borrow, checkArray, checkSize, inspectAs, invalidArgument } from "@rt/base/internal";
import { BufferView, Device, DeviceBuffer, type DType } from "@rt/hal";
import {
  byteLengthOf,
  checkShape,
  copyShape,
  elementCount,
  type ElementType,
  elementTypeNamed,
  readInto,
} from "@rt/hal/internal";
import { formatTensorType, HalBuffer, HalBufferView, type HalDevice, readArray, readArraySync } from "@rt/hal/internal";
import {
  type ArrayOf,
  arrayTypeOf,
  checkArrayFits,
  defaultTypeOf,
  type DTypeOf,
  isWideFloats,
  toElements,
  valueArrayOf,
} from "./arrays.ts";
import { filledBuffer } from "./buffers.ts";
import { decodeHalves, halfFormatOf } from "./halves.ts";

/** Compiled kernels assume that a tensor starts at a multiple of this. */
const KERNEL_ALIGNMENT = 64;

/** Elements in row-major order, from `start` up to but not including `end`. */
export interface ElementRange {
  readonly start?: number;
  readonly end?: number;
}

export interface TensorOptions {
  /** By default the data lies in the host's memory, and moves to a GPU when a model there first takes it. */
  readonly device?: Device;
}

export type TensorData = ArrayBufferView | readonly number[] | readonly bigint[] | readonly boolean[];

/** An array of elements, on a device or in the host's memory. */
export class Tensor<D extends DType = DType> extends BufferView {
  /** Gives a buffer a shape and an element type, with no copy. */
  static override of<Type extends DType>(buffer: DeviceBuffer, shape: readonly number[], dtype: Type): Tensor<Type> {
    const dimensions = copyShape(shape);
    const target = borrow<HalBuffer>(buffer, DeviceBuffer, "buffer");
    return new Tensor(new HalBufferView(target, dimensions, elementTypeNamed(dtype)));
  }

  override get dtype(): D {
    return super.dtype as D;
  }

  /** The number of elements. */
  get size(): number {
    return elementCount(this.target.shape);
  }

  /** Copies the elements out. */
  async read(range?: ElementRange): Promise<ArrayOf<D>> {
    const [offset, length] = this.bytesIn(range);
    const { buffer, type } = this.target;
    return (await readArray(buffer, offset, length, arrayTypeOf(type))) as ArrayOf<D>;
  }

  readSync(range?: ElementRange): ArrayOf<D> {
    const [offset, length] = this.bytesIn(range);
    const { buffer, type } = this.target;
    return readArraySync(buffer, offset, length, arrayTypeOf(type)) as ArrayOf<D>;
  }

  /** Fills `target` from `start`. A Float32Array or Float64Array gets the values of 16-bit floats. */
  async readInto<A extends ArrayBufferView>(target: A, range?: ElementRange): Promise<A> {
    const [offset, elements, convert] = this.planRead(target, range);
    await readInto(this.target.buffer, offset, elements);
    convert?.();
    return target;
  }

  readIntoSync<A extends ArrayBufferView>(target: A, range?: ElementRange): A {
    const [offset, elements, convert] = this.planRead(target, range);
    this.target.buffer.read(offset, elements);
    convert?.();
    return target;
  }

  /** Copies in what `tensor()` takes, from `start`. It does not wait for calls that use the tensor. */
  write(data: TensorData, range?: ElementRange): void {
    const elements = toElements(data, this.target.type);
    const offset = this.offsetFor(elements, range);
    this.target.buffer.write(offset, elements);
  }

  /** A copy, on the same device, of the first axis from `start` up to but not including `end`. */
  slice(start?: number, end?: number): Tensor<D> {
    const [offset, length, shape] = this.rowsIn(start, end);
    const { buffer, type } = this.target;
    const source = buffer.subspan(offset, length);
    try {
      return tensorOver(filledBuffer(buffer.device, length, source), shape, type);
    } finally {
      source.release();
    }
  }

  /** As `slice`, but over the same memory. It must start at a multiple of 64 bytes, as kernels assume. */
  subarray(start?: number, end?: number): Tensor<D> {
    const [offset, length, shape] = this.rowsIn(start, end);
    const { buffer, type } = this.target;
    if (offset % KERNEL_ALIGNMENT !== 0) {
      const problem = `row ${start} starts at byte ${offset}, but kernels need a multiple of ${KERNEL_ALIGNMENT}`;
      throw new RtError("INVALID_ARGUMENT", `${problem}; use slice() for a copy, or read() and write() with a range`);
    }
    return tensorOver(buffer.subspan(offset, length), shape, type);
  }

  private rowsIn(start: number = 0, stated?: number): [offset: number, length: number, shape: number[]] {
    const [rows, ...rest] = this.target.shape;
    if (rows === undefined) throw new RtError("INVALID_ARGUMENT", "a tensor of rank 0 has no axis to slice");
    const end = stated === undefined ? rows : stated;
    if (checkSize("start", start) > checkSize("end", end) || end > rows) {
      throw new RtError("OUT_OF_RANGE", `rows ${start} to ${end} are not in a tensor of ${rows}`);
    }
    const rowSize = elementCount(rest);
    return [...this.bytesIn({ start: start * rowSize, end: end * rowSize }), [end - start, ...rest]];
  }

  /** Where to read from and into, and what then makes `target` of that. */
  private planRead(
    target: unknown,
    range: ElementRange | undefined,
  ): [offset: number, into: ArrayBufferView, convert?: () => void] {
    checkArray("target", target);
    const { type } = this.target;
    const half = halfFormatOf(type);
    if (!half || !isWideFloats(target)) {
      checkArrayFits(target, type);
      return [this.offsetFor(target, range), target];
    }
    const bits = new Uint16Array(target.length);
    return [this.offsetFor(bits, range), bits, () => decodeHalves(bits, half, target)];
  }

  /** The offset of a range that `array` must fill. A range with a start and no end is as long as the array. */
  private offsetFor({ byteLength }: ArrayBufferView, range: ElementRange | undefined): number {
    const [offset, length] = this.bytesIn(range);
    const { bits } = this.target.type;
    const isOpen = range?.start !== undefined && range.end === undefined;
    const count = (byteLength * 8) / bits;
    if (isOpen ? byteLength > length || !Number.isInteger(count) : byteLength !== length) {
      const expected = `${isOpen ? "up to " : ""}${(length * 8) / bits} elements (${length} bytes)`;
      throw new RtError("INVALID_ARGUMENT", `expected an array of ${expected}, but got ${count} (${byteLength} bytes)`);
    }
    // Whole bytes are copied, which would include packed elements past the end.
    if (range?.end !== undefined && range.end < this.size && (range.end * bits) % 8 !== 0) {
      throw invalidArgument("end", `a multiple of ${8 / bits} for packed elements`, range.end);
    }
    return offset;
  }

  private bytesIn(range: ElementRange | undefined): [offset: number, length: number] {
    if (range === undefined) return [0, this.byteLength];
    if (typeof range !== "object" || range === null || Array.isArray(range))
      throw invalidArgument("range", "{ start, end }", range);
    // A range in another form would otherwise give all the elements.
    const stray = Object.keys(range).find((key) => key !== "start" && key !== "end");
    if (stray !== undefined) throw invalidArgument("range", 'only the keys "start" and "end"', stray);
    const { start = 0, end = this.size } = range;
    if (checkSize("start", start) > checkSize("end", end) || end > this.size) {
      throw new RtError("OUT_OF_RANGE", `elements ${start} to ${end} are not in a tensor of ${this.size}`);
    }
    const width = this.target.type.bits / 8;
    if (!Number.isInteger(start * width))
      throw invalidArgument("start", `a multiple of ${1 / width} for packed elements`, start);
    return [start * width, Math.ceil((end - start) * width)];
  }
}

const SHOWN_ELEMENTS = 8;

inspectAs(Tensor, (self) => {
  const { shape, type, buffer } = borrow<HalBufferView>(self, Tensor, "tensor");
  const summary = formatTensorType(shape, type);
  if (buffer.device && !buffer.device.sharesHostMemory) return `${summary} on ${buffer.device.driver.info.uri}`;
  try {
    const first = self.readSync({ end: Math.min(self.size, SHOWN_ELEMENTS) });
    const shown = valueArrayOf(type) ? first : Array.from(first as Uint8Array, (bits) => `0x${bits.toString(16)}`);
    return `${summary} [${shown.join(", ")}${self.size > SHOWN_ELEMENTS ? ", ..." : ""}]`;
  } catch {
    return `${summary} (not ready)`;
  }
});

/**
 * Copies `data` into a new tensor. The shape defaults to one dimension, and the element type to the array's own. Types
 * with no array of their own, such as "bf16", take their bits; 16-bit floats also take numbers; every type takes its bytes as a Uint8Array.
 */
export function tensor<A extends TensorData>(data: A, shape?: readonly number[]): Tensor<DTypeOf<A>>;
export function tensor<D extends DType>(
  data: TensorData,
  shape: readonly number[] | undefined,
  dtype: D | undefined,
  options?: TensorOptions,
): Tensor<D>;
export function tensor(data: TensorData, shape?: readonly number[], dtype?: DType, options?: TensorOptions): Tensor {
  const type = elementTypeNamed(dtype ?? defaultTypeOf(data));
  const stated = shape === undefined ? undefined : copyShape(shape);
  const device = options?.device;
  const array = toElements(data, type);
  const dimensions = stated ?? [Math.floor((array.byteLength * 8) / type.bits)];
  checkShape(dimensions);
  const needed = byteLengthOf(dimensions, type);
  if (needed !== array.byteLength) {
    const expected = `${elementCount(dimensions)} elements (${needed} bytes)`;
    const actual = `${(array.byteLength * 8) / type.bits} (${array.byteLength} bytes)`;
    throw new RtError(
      "INVALID_ARGUMENT",
      `${formatTensorType(dimensions, type)}: expected ${expected}, but got ${actual}`,
    );
  }
  return tensorOver(HalBuffer.copyOf(deviceOf(device), array), dimensions, type);
}

/** A new tensor of zeros, for which the host needs no array. */
export function zeros<D extends DType = "f32">(
  shape: readonly number[],
  dtype?: D,
  options?: TensorOptions,
): Tensor<D> {
  const type = elementTypeNamed(dtype ?? "f32");
  const dimensions = copyShape(shape);
  checkShape(dimensions);
  return tensorOver(filledBuffer(deviceOf(options?.device), byteLengthOf(dimensions, type)), dimensions, type);
}

function deviceOf(device: Device | undefined): HalDevice | undefined {
  return device === undefined ? undefined : borrow<HalDevice>(device, Device, "device");
}

/** Releases the caller's reference to `buffer`. */
function tensorOver<D extends DType>(buffer: HalBuffer, shape: readonly number[], type: ElementType): Tensor<D> {
  try {
    return new Tensor<D>(new HalBufferView(buffer, shape, type));
  } finally {
    buffer.release();
  }
}
