import { RtError } from "@rt/base";
import { borrow, checkArray, checkSize, inspectAs, invalidArgument } from "@rt/base/internal";
import { BufferView, Device, type DType } from "@rt/hal";
import { byteLengthOf, checkShape, copyShape, elementCount, elementTypeNamed } from "@rt/hal/internal";
import { formatTensorType, HalBuffer, HalBufferView, type HalDevice, readArray, readArraySync } from "@rt/hal/internal";
import {
  arrayFromValues,
  type ArrayOf,
  arrayTypeOf,
  checkArrayFits,
  defaultTypeOf,
  type DTypeOf,
  valueArrayOf,
} from "./arrays.ts";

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
 * with no array of their own, such as "bf16", take their bits; every type takes its bytes as a Uint8Array.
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
  const array = Array.isArray(data) ? arrayFromValues(data, type) : (data as ArrayBufferView);
  checkArray("a tensor's data", array);
  checkArrayFits(array, type);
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
  const buffer = HalBuffer.copyOf(
    device === undefined ? undefined : borrow<HalDevice>(device, Device, "device"),
    array,
  );
  try {
    return new Tensor(new HalBufferView(buffer, dimensions, type));
  } finally {
    buffer.release();
  }
}
