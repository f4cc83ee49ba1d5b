import { linearOfHalves, packMatrix, ROUNDING_KERNELS } from "@rt/kernels/internal";
import { withEnding } from "./ending.ts";
import { fromBf16, fromF16, multiply, randomShape, storeAs } from "./products.ts";

export function linearOfHalvesCase(random, type) {
  const [rows, columns, near] = randomShape(random);
  const depth = 8 * Math.ceil(near / 8);
  const [[x, left], [data, right]] = [rows, columns].map((count) =>
    storeAs(random, type, random.spoil(random.floats(count * depth))),
  );
  const weights = packMatrix({ type, data, depth, columns, depthStride: columns, columnStride: 1 }, type);
  const [sums, sizes] = [new Float64Array(rows * columns), new Float64Array(rows * columns)];
  multiply([left, 0, depth, 1], [right, 0, columns, 1], [rows, columns, depth], sums, sizes);
  const made = { kernel: linearOfHalves[type], scalars: { rows, columns, depth }, tensors: { x, weights } };
  // Tensor cores cut their sums off, where plain additions round.
  return withEnding(
    random,
    made,
    sums,
    sizes.map((size) => size * (1 + depth / 200)),
    columns,
  );
}

/** The same case, for the kernel's twin that rounds its result. */
export function rounded({ kernel, expected, bound, ...rest }, type) {
  const step = type === "f16" ? 2 ** -11 : 2 ** -8;
  return {
    ...{ ...rest, expected, kernel: ROUNDING_KERNELS.get(kernel)[type], Result: Uint16Array },
    read: type === "f16" ? (bits) => Float32Array.from(bits, fromF16) : fromBf16,
    rounding: expected.map((value) => step * Math.abs(value)),
    bound,
  };
}
