// Tensors on the host, as tests give them to models and get them back.
import { type DType, type Elements, elementsOf, isFloat, isUnsigned, readerOf, type Scalar } from "@rt/graph/internal";

export type { DType };

export interface Data {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** f16 and bf16 as their bits. */
  readonly elements: Elements;
}

export const countOf = (shape: readonly number[]): number => shape.reduce((product, size) => product * size, 1);

/** A list is a vector unless it gets a shape. One value is a scalar, or fills the shape. */
export function data(dtype: DType, values: Scalar | readonly Scalar[], shape?: readonly number[]): Data {
  const list = typeof values === "object" ? values : Array<Scalar>(countOf(shape ?? [])).fill(values);
  shape ??= typeof values === "object" ? [values.length] : [];
  if (list.length !== countOf(shape)) throw new Error(`${list.length} values do not have the shape [${shape}]`);
  return { dtype, shape, elements: elementsOf(dtype, list) };
}

export const f32 = (values: number | readonly number[], shape?: readonly number[]): Data => data("f32", values, shape);
export const i64 = (values: Scalar | readonly Scalar[], shape?: readonly number[]): Data => data("i64", values, shape);

export function valuesOf({ dtype, elements }: Data): number[] {
  const read = readerOf(dtype, elements);
  return Array.from({ length: elements.length }, (_, index) => Number(read(index)));
}

/** The same numbers for the same seed. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed ^ 0x5bd1e995, 0x2c1b3c6d);
  }

  /** From `low` up to, but not including, `high`. */
  float(low: number = 0, high: number = 1): number {
    // A Weyl sequence through MurmurHash3's finalizer.
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return low + (((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32) * (high - low);
  }

  /** Both ends included. */
  int(low: number, high: number): number {
    return Math.floor(this.float(low, high + 1));
  }

  chance(probability: number = 0.5): boolean {
    return this.float() < probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.int(0, items.length - 1)];
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const keyed = items.map((item) => ({ item, key: this.float() }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }

  /** By default floats lie within ±1 and integers within ±9. The bounds of integers are included. */
  tensor(dtype: DType, shape: readonly number[], low?: number, high?: number): Data {
    const to = high ?? (isFloat(dtype) || dtype === "i1" ? 1 : 9);
    const from = low ?? (isUnsigned(dtype) ? 0 : -to);
    const draw = (): number => (isFloat(dtype) ? this.float(from, to) : this.int(from, to));
    return data(dtype, Array.from({ length: countOf(shape) }, draw), shape);
  }
}
