import { linear, matmul, packMatrix } from "@rt/kernels/internal";
import { ACTIVATIONS, randomActivation, withEnding } from "./ending.ts";
import { forEachIndex, SUM_ERROR } from "./random.ts";

const bitsOf = (floats) => new Uint32Array(floats.buffer);
export const fromBf16 = (bits) => new Float32Array(Uint32Array.from(bits, (each) => each << 16).buffer);

export function fromF16(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const size =
    exponent === 31
      ? fraction
        ? NaN
        : Infinity
      : exponent
        ? (1 + fraction) * 2 ** (exponent - 15)
        : fraction / 2 ** 14;
  return bits >> 15 ? -size : size;
}

/** Rounds to 8 significant bits, and ties to even, by the rounding of a sum. */
function nearestBf16(value) {
  const large = 1.5 * 2 ** (Math.floor(Math.log2(Math.abs(value))) + 45);
  return Number.isFinite(value) ? value + large - large : value;
}

/** Stored weights of a type, and their values. */
export function storeAs(random, type, floats) {
  if (type === "f32") return [floats, floats];
  if (type === "bf16") {
    const bits = Uint16Array.from(bitsOf(floats), (each) => each >>> 16);
    return [bits, fromBf16(bits)];
  }
  const special = (value) => (Number.isNaN(value) ? 0x7e00 : value > 0 ? 0x7c00 : 0xfc00);
  const bits = Uint16Array.from(floats, (each) =>
    Number.isFinite(each) ? random.int(0, 0x3fff) | (random.flag() << 15) : special(each),
  );
  return [bits, Float32Array.from(bits, fromF16)];
}

/** Adds to `sums` and `sizes` from `first` on. Each operand is `[data, offset, rowStride, columnStride]`. */
export function multiply(
  [a, a0, aRow, aColumn],
  [b, b0, bRow, bColumn],
  [rows, columns, depth],
  sums,
  sizes,
  first = 0,
) {
  for (let i = 0, at = first; i < rows; i++) {
    for (let j = 0; j < columns; j++, at++) {
      for (let k = 0; k < depth; k++) {
        const term = a[a0 + i * aRow + k * aColumn] * b[b0 + k * bRow + j * bColumn];
        sums[at] += term;
        sizes[at] += Math.abs(term);
      }
    }
  }
}

/** Rows, columns and depth. The rare ones span several blocks of each. */
export function randomShape(random) {
  const most = random.chance(0.7)
    ? [40, 150, 70]
    : random.pick([
        [3, 300, 1700],
        [900, 40, 40],
        [150, 150, 40],
        [70, 40, 1700],
      ]);
  return most.map((size) => random.size(size));
}

export function linearCase(random, format) {
  const shape = randomShape(random);
  const [rows, columns, depth] = shape;
  const x = random.view([rows, depth], { contiguous: 1 });
  const w = random.view([depth, columns]);
  const isRounded = format === "bf16Pairs";
  const type = isRounded ? random.pick(["f32", "f16", "bf16"]) : format;
  const [data, stored] = storeAs(random, type, random.spoil(w.data));
  const values = isRounded ? stored.map(nearestBf16) : stored;
  // With x exact in bf16, the sets that round it and those that do not have one answer.
  if (isRounded) x.data = x.data.map(nearestBf16);
  random.spoil(x.data);

  const matrix = {
    type,
    data,
    offset: w.offset,
    depth,
    columns,
    depthStride: w.strides[0],
    columnStride: w.strides[1],
  };
  const cut = 16 * random.int(0, columns >> 4);
  const [left, right] = [packMatrix(matrix, format, 0, cut), packMatrix(matrix, format, cut)];
  const weights = new left.constructor(left.length + right.length);
  weights.set(left);
  weights.set(right, left.length);

  const [sums, sizes] = [new Float64Array(rows * columns), new Float64Array(rows * columns)];
  multiply([x.data, x.offset, ...x.strides], [values, w.offset, ...w.strides], shape, sums, sizes);
  const scalars = { rows, columns, depth, ...x.scalars("x", "Row") };
  return withEnding(random, { kernel: linear[format], scalars, tensors: { x: x.data, weights } }, sums, sizes, columns);
}

/** An activation alone, over the whole range of f32, as the bias of a product with no depth. */
export function activationCase(random, index) {
  const names = Object.keys(ACTIVATIONS);
  const { scalars, apply } = randomActivation(random, names[index % names.length]);
  const edges = [0, Infinity, NaN, 3e38, 87, 88, 89, 104, 0.3].flatMap((value) => [value, -value]);
  const wide = random.floats(300).map((value) => value * 10 ** random.int(-20, 30));
  const bias = Float32Array.from([...edges, ...wide, ...random.floats(300), ...random.floats(900, 12)]);
  const expected = Float64Array.from(bias, (value) => Math.fround(apply(value)));
  return {
    kernel: linear.f32,
    scalars: { ...scalars, rows: 1, columns: bias.length, hasBias: 1 },
    tensors: { bias },
    expected,
    // Relative, but for the tails, where the plain formula in f32 is no better than this.
    bound: expected.map((value, i) => 1e-6 * Math.abs(value) + 1e-7 * Math.min(Math.abs(bias[i]), 1)),
  };
}

export function matmulCase(random) {
  const shape = randomShape(random);
  const [rows, columns, depth] = shape;
  const [outer, inner] = rows * columns * depth > 100_000 ? [1, random.size(2)] : [random.size(3), random.size(3)];
  const a = random.view([outer, inner, rows, depth], { broadcasts: true, contiguous: random.flag() });
  const b = random.view([outer, inner, depth, columns], { broadcasts: true, contiguous: random.flag() });
  random.spoil(random.pick([a, b]).data);
  const length = outer * inner * rows * columns;
  const [expected, sizes] = [new Float64Array(length), new Float64Array(length)];
  forEachIndex([outer, inner], (i, j) => {
    const operand = ({ data, at, strides }) => [data, at(i, j), strides[2], strides[3]];
    multiply(operand(a), operand(b), shape, expected, sizes, (i * inner + j) * rows * columns);
  });
  const axes = ["Outer", "Inner", "Row", "Column"];
  return {
    kernel: matmul,
    scalars: { outer, inner, rows, columns, depth, ...a.scalars("a", ...axes), ...b.scalars("b", ...axes) },
    tensors: { a: a.data, b: b.data },
    expected,
    // A stride of 0 along the depth repeats one term, whose rounding errors then add up.
    bound: sizes.map((size) => SUM_ERROR * size * (a.strides[3] && b.strides[2] ? 1 : 1 + depth / 20)),
  };
}
