import { Combiner, reduce } from "@rt/kernels/internal";
import { forEachIndex } from "./random.ts";

const TYPES = {
  f32: [Float32Array, -Infinity, Infinity],
  i32: [Int32Array, -(2 ** 31), 2 ** 31 - 1],
  i64: [BigInt64Array, -(2 ** 63), 2 ** 63],
};

export function reduceCase(random, type) {
  const [Result, least, most] = TYPES[type];
  const [outer, length, inner] = random
    .pick([
      [9, 40, 20],
      [2, 3000, 2],
    ])
    .map((size) => random.size(size));
  const fn = random.pick(Object.keys(Combiner));
  const [combine, identity] = {
    add: [(a, b) => a + b, 0],
    mul: [(a, b) => a * b, 1],
    max: [Math.max, least],
    min: [Math.min, most],
  }[fn];
  const draw = () =>
    fn === "mul" ? random.pick([1, -1]) * (random.chance(3 / length) ? 2 : 1) : random.int(-1000, 1000);
  const values = Array.from({ length: outer * length * inner }, draw);
  if (type === "f32" && values.length > 0) random.spoil(values);
  const expected = Array(outer * inner).fill(identity);
  forEachIndex([outer, length, inner], (i, j, k) => {
    expected[i * inner + k] = combine(expected[i * inner + k], values[(i * length + j) * inner + k]);
  });
  return {
    kernel: reduce[type],
    scalars: { outer, length, inner, combiner: Combiner[fn] },
    tensors: { x: Result.from(values, type === "i64" ? BigInt : Number) },
    ...{ Result, expected, read: (result) => Array.from(result, Number), bound: expected.map(() => 0) },
  };
}
