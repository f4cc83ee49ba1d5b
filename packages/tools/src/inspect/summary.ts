// Tensors of any element type as numbers, and in one line.
import { elementCount } from "@rt/hal/internal";
import { codecOf } from "../values/codec.ts";
import { dataOf, type HostArray } from "../values/value.ts";

export interface TensorSummary {
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  /** Of its finite elements. They are NaN where it has none. */
  readonly min: number;
  readonly max: number;
  readonly nans: number;
  readonly infinities: number;
}

export function numbersOf(array: HostArray): Float32Array | Float64Array {
  const { dtype, shape, bytes } = array;
  if (dtype === "f32" && bytes.byteOffset % 4 === 0)
    return new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
  const [{ read }, data] = [codecOf(dtype), dataOf(array)];
  return Float64Array.from({ length: read ? elementCount(shape) : 0 }, (_, index) => Number(read?.(data, index)));
}

export function summarize(name: string, array: HostArray): TensorSummary {
  let [min, max, nans, infinities] = [Infinity, -Infinity, 0, 0];
  for (const value of numbersOf(array)) {
    if (Number.isFinite(value)) [min, max] = [Math.min(min, value), Math.max(max, value)];
    else if (Number.isNaN(value)) nans++;
    else infinities++;
  }
  if (min > max) min = max = NaN;
  return { name, dtype: array.dtype, shape: array.shape, min, max, nans, infinities };
}

export const brief = (value: number): string => String(Number(value.toPrecision(4)));

export function formatSummary({ name, dtype, shape, min, max, nans, infinities }: TensorSummary): string {
  const facts = [
    !Number.isNaN(min) && `${brief(min)} to ${brief(max)}`,
    nans && `${nans} NaN`,
    infinities && `${infinities} infinite`,
  ];
  return `${name} ${dtype}[${shape.join(", ")}]: ${facts.filter(Boolean).join(", ") || "empty"}`;
}
