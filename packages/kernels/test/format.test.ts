// Stored modules and weight files depend on all that is here. A change needs a new version of the kernel.
import * as kernels from "@rt/kernels/internal";
import { expect, test } from "vitest";

const { packConv, packConvTranspose, packDepthwise, packedMatrixLength, packMatrix } = kernels;
const count = (length) => Float32Array.from({ length }, (_, i) => i + 1);
const padded = (values, length) => [...values, ...Array(length - values.length).fill(0)];
const matrix = { type: "f32", data: count(34), depth: 2, columns: 17, depthStride: 17, columnStride: 1 };

test("each kernel keeps its operands, and each constant its value", async () => {
  const { Activation, Cell, PoolMode, Residual } = kernels;
  const described = [...Object.values(kernels.linear), ...Object.values(kernels)].filter((each) => each.symbol);
  const lines = described.map(({ symbol, tensors, scalars }) => {
    return `${symbol}(${[...tensors.map(({ name, type }) => `${name}: ${type}[]`), ...scalars].join(", ")})`;
  });
  const text = [...lines.sort(), JSON.stringify({ Activation, Cell, PoolMode, Residual }), ""].join("\n");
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

const column = (data) => ({ data, depthStride: 1, columnStride: 0 });
const nonzero = (bytes) => Object.fromEntries([...bytes.entries()].filter(([, byte]) => byte !== 0));
const blocks = {
  ...{ bits: 4, blockSize: 16, depth: 9, columns: 1, codes: column(Uint8Array.from(count(9))) },
  ...{
    scales: column(Uint16Array.of(0x3c01)),
    offsets: column(Uint16Array.of(0x4002)),
    zeros: column(Uint8Array.of(7)),
  },
};

test("weights in blocks are lines of quads, and then each block's scales, offsets and zeros", () => {
  const head = (at) => ({ [at]: 1, [at + 1]: 0x3c, [at + 32]: 2, [at + 33]: 0x40, [at + 64]: 7 });
  const [narrow, wide] = [4, 8].map((bits) => kernels.packBlocks({ ...blocks, bits }));
  expect([narrow.length, wide.length]).toEqual([256, 384]);
  expect(nonzero(narrow)).toEqual({ 0: 0x51, 1: 0x62, 2: 0x73, 3: 0x84, 64: 9, ...head(128) });
  expect(nonzero(wide)).toEqual({ 0: 1, 1: 2, 2: 3, 3: 4, 64: 5, 65: 6, 66: 7, 67: 8, 128: 9, ...head(256) });
});

test("weights of 8 bits are scales, zeros and sums, and then lines of signed quads", () => {
  const codes = column(Uint8Array.of(129, 130, 131, 132, 127));
  const packed = kernels.packIntegers({ depth: 5, columns: 1, codes, scales: [2], zeros: [129] });
  expect(packed.length).toBe(192 + 64 * 16);
  expect(nonzero(packed)).toEqual({ 3: 0x40, 64: 1, 128: 4, 192: 1, 193: 2, 194: 3, 195: 4, 256: -1 });
});

test.each([
  [() => kernels.packBlocks({ ...blocks, shift: 8 }), /codes and zeros.*4 bits/],
  [() => kernels.packBlocks({ ...blocks, depth: 10 }), /length of the codes.*at least 10/],
  [() => kernels.packBlocks({ ...blocks, blockSize: 8 }), /multiple of 16/],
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
