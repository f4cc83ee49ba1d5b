// Stored modules and weight files depend on all that is here. A change needs a new version of the kernel.
import * as kernels from "@rt/kernels/internal";
import { expect, test } from "vitest";

const { packConv, packConvTranspose, packDepthwise, packedMatrixLength, packMatrix } = kernels;
const count = (length) => Float32Array.from({ length }, (_, i) => i + 1);
const padded = (values, length) => [...values, ...Array(length - values.length).fill(0)];
const matrix = { type: "f32", data: count(34), depth: 2, columns: 17, depthStride: 17, columnStride: 1 };

test("each kernel keeps its operands, and each constant its value", async () => {
  const { Activation, PoolMode, Residual } = kernels;
  const described = [...Object.values(kernels.linear), ...Object.values(kernels)].filter((each) => each.symbol);
  const lines = described.map(({ symbol, tensors, scalars }) => {
    return `${symbol}(${[...tensors.map(({ name, type }) => `${name}: ${type}[]`), ...scalars].join(", ")})`;
  });
  const text = [...lines.sort(), JSON.stringify({ Activation, PoolMode, Residual }), ""].join("\n");
  await expect(text).toMatchFileSnapshot("signatures.txt");
});

test("a matrix is panels of 16 columns", () => {
  const [top, bottom] = [matrix.data.slice(0, 16), matrix.data.slice(17, 33)];
  expect([...packMatrix(matrix, "f32")]).toEqual([...top, ...bottom, ...padded([17], 16), ...padded([34], 16)]);
});

test("bf16Pairs rounds to even, keeps NaN, and fills the depth up to 32", () => {
  const bits = Uint32Array.of(0x3f808000, 0x3f818000, 0x7f800001, 0x7f7fffff, 0x3f808001, 0x80000000);
  const source = {
    type: "f32",
    data: new Float32Array(bits.buffer),
    depth: 3,
    columns: 2,
    depthStride: 1,
    columnStride: 3,
  };
  const rows = [...padded([0x3f80, 0x3f82, 0x7f80, 0x3f81], 32), 0x7fc0, 0, 0x8000];
  expect([...packMatrix(source, "bf16Pairs")]).toEqual(padded(rows, 32 * 16));
  expect(packedMatrixLength("bf16Pairs", 3, 2)).toBe(32 * 16);
});

test("filters have a row for each tap and channel", () => {
  const shape = { channels: 2, outChannels: 2, groups: 1, kernelHeight: 1, kernelWidth: 2 };
  const rows = (...pairs) => pairs.flatMap((pair) => padded(pair, 16));
  expect([...packConv(count(8), shape)]).toEqual(rows([1, 5], [3, 7], [2, 6], [4, 8]));
  expect([...packConvTranspose(count(8), shape)]).toEqual(rows([1, 3], [5, 7], [2, 4], [6, 8]));
  expect([...packDepthwise(count(6), 2)]).toEqual([1, 4, 2, 5, 3, 6]);
});

test.each([
  [() => packMatrix({ ...matrix, offset: 1 }, "f32"), /length of the matrix's data.*at least 35/],
  [() => packMatrix(matrix, "f16"), /format.*f32 or bf16Pairs/],
  [() => packMatrix({ ...matrix, type: "f16" }, "f16"), /Uint16Array/],
  [() => packMatrix(matrix, "f32", 8), /multiple of 16/],
  [() => packMatrix(matrix, "f32", 0, 18), /from 0 to 17/],
  [() => packConv(count(3), { channels: 2, outChannels: 2, groups: 1, kernelHeight: 1, kernelWidth: 1 }), /weights.*4/],
  [() => packDepthwise(count(5), 2), /multiple of 2/],
])("a packer refuses what does not fit (%#)", (pack, message) => {
  expect(pack).toThrow(message);
});
