// A case is { kernel, scalars, tensors, expected, bound }: each element of the result may be off by its bound.
// It may have the array type `Result`, and a `resultLength` with a function `read` that makes `expected` of the result.

export class Random {
  constructor(seed) {
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** From 0 up to 1. */
  real() {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return (Math.imul(this.state, 0x2545f491) >>> 0) / 2 ** 32;
  }

  /** Both bounds are included. */
  int(low, high) {
    return low + Math.floor(this.real() * (high - low + 1));
  }

  chance(share) {
    return this.real() < share;
  }

  flag() {
    return this.int(0, 1);
  }

  pick(values) {
    return values[this.int(0, values.length - 1)];
  }

  /** Any size up to `most`, with 0, 1 and whole vectors more often than their share. */
  size(most) {
    if (this.chance(0.03)) return 0;
    if (this.chance(0.1)) return 1;
    return most >= 16 && this.chance(0.25) ? 16 * this.int(1, most >> 4) : this.int(1, most);
  }

  floats(length, scale = 1) {
    const values = new Float32Array(length);
    for (let i = 0; i < length; i++) values[i] = (2 * this.real() - 1) * scale;
    return values;
  }

  /** Now and then puts in a few values that are not finite. */
  spoil(values) {
    for (let left = this.chance(0.12) ? this.int(1, 3) : 0; left > 0; left--) {
      values[this.int(0, values.length - 1)] = this.pick([NaN, Infinity, -Infinity]);
    }
    return values;
  }

  /**
   * A tensor of the given sizes that lies in a larger one, with its axes in any order and gaps between them. The last
   * `contiguous` axes have none.
   */
  view(sizes, { contiguous = 0, broadcasts = false, scale = 1 } = {}) {
    const order = sizes.map((_, axis) => [axis < sizes.length - contiguous ? this.real() : -axis, axis]);
    const strides = [];
    let step = 1;
    for (const [rank, axis] of order.sort(([a], [b]) => a - b)) {
      const isFree = axis < sizes.length - contiguous && rank >= 0;
      if (isFree && this.chance(0.3)) step += this.int(1, 3);
      strides[axis] = isFree && broadcasts && this.chance(0.3) ? 0 : step;
      if (strides[axis] > 0) step *= Math.max(sizes[axis], 1);
    }
    const offset = this.pick([0, 0, 1, 5]);
    const at = (...indices) => indices.reduce((sum, index, axis) => sum + index * strides[axis], offset);
    const data = this.floats(sizes.includes(0) ? 0 : at(...sizes.map((size) => size - 1)) + 1, scale);
    const scalars = (name, ...axes) =>
      Object.fromEntries([[`${name}Offset`, offset], ...axes.map((axis, i) => [`${name}${axis}Stride`, strides[i]])]);
    return { data, offset, strides, at, scalars };
  }
}

/** Calls `visit` with each index into a tensor of the given sizes, in row-major order. */
export function forEachIndex(sizes, visit, ...outer) {
  if (outer.length === sizes.length) return visit(...outer);
  for (let i = 0; i < sizes[outer.length]; i++) forEachIndex(sizes, visit, ...outer, i);
}

/** The rounding error of a sum in f32, as a share of the sum of its terms' sizes. */
export const SUM_ERROR = 1e-6;

/** Says where a result is not what its case expects. */
export function findMistake({ expected, bound }, result) {
  const index = expected.findIndex((value, i) => {
    if (value === result[i] || Object.is(value, result[i])) return false;
    // Where an infinite term made the bound infinite, a finite result comes from an activation's limit.
    return !Number.isFinite(value) || !(Math.abs(value - result[i]) <= (Number.isFinite(bound[i]) ? bound[i] : 1e-6));
  });
  return index < 0 ? undefined : `element ${index} is ${result[index]}, not ${expected[index]} ± ${bound[index]}`;
}
