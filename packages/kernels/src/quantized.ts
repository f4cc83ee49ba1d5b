import { describeKernel, type Kernel, type View, view } from "./description.ts";
import { ENDING, type EndingScalar, type EndingTensor } from "./ending.ts";
import { WINDOW, type WindowScalar } from "./images.ts";
import type { BlockFormat } from "./pack-blocks.ts";
import { MULTIPLY_ADDS_PER_GROUP } from "./products.ts";
import { ELEMENTS_PER_GROUP } from "./rows.ts";

/** The most terms that a sum of `linearBlocks` or `integerProduct` may have. */
export const MAX_QUANTIZED_DEPTH: number = 1 << 16;

/**
 * `linear`, with weights from `packBlocks`. With `roundsX`, each block of a row of x is first rounded to whole multiples of
 * its largest size over 127, and the products are of integers. A row that is not finite gives results that are not finite.
 * On a GPU, `roundsX` has no effect.
 */
export const linearBlocks: Kernel<
  "x" | "weights" | EndingTensor | "y",
  "rows" | "columns" | "depth" | View<"x", "Row"> | keyof BlockFormat | "roundsX" | EndingScalar
> = describeKernel(
  "rt_linear_blocks_v1",
  { x: "f32", weights: "i8", bias: "f32", residual: "f32", y: "f32" },
  [
    ...(["rows", "columns", "depth"] as const),
    ...view("x", "Row"),
    ...(["bits", "blockSize", "hasHalfScales", "hasZeros", "hasOffsets", "roundsX"] as const),
    ...ENDING,
  ],
  MULTIPLY_ADDS_PER_GROUP,
);

/** The length of the result of `range`. */
export const RANGE_LENGTH = 96;

/**
 * For each of 48 parts of x, the least and the greatest of its elements and 0. A NaN shows in one of the two. How x is cut
 * into parts is not fixed. The work is `length`.
 */
export const range: Kernel<"x" | "y", "length"> = describeKernel(
  "rt_range_v1",
  { x: "f32", y: "f32" },
  ["length"],
  8 * ELEMENTS_PER_GROUP,
);

/**
 * `y = clamp(round(x / scale) + zero, low, high)`, with halves to even. `quantization` holds the scale and the zero point.
 * With `isRange` it is the result of `range`, and they are as ONNX's DynamicQuantizeLinear chooses them. The work is `length`.
 */
export const quantize: Kernel<"x" | "quantization" | "y", "length" | "isRange" | "low" | "high"> = describeKernel(
  "rt_quantize_v1",
  { x: "f32", quantization: "f32", y: "i8" },
  ["length", "isRange", "low", "high"],
  2 * ELEMENTS_PER_GROUP,
);

const INTEGER = [...WINDOW, "outChannels", "isSigned", "isRange", "hasZeros"] as const;
const REQUANTIZATION = [
  "hasBias",
  "hasResidual",
  "sumScale",
  "sumLow",
  "sumHigh",
  "residualScale",
  "residualZero",
  "isResidualSigned",
  "yScale",
  "yZero",
  "yLow",
  "yHigh",
] as const;
export type IntegerScalar = WindowScalar | "outChannels" | "isSigned" | "isRange" | "hasZeros";
type IntegerTensor = "x" | "weights" | "quantization" | EndingTensor | "y";

/**
 * `conv` with one group, of bytes that stand for `scale * (x - zero)`, and with `quantization` as for `quantize`. A product
 * of matrices has a window of 1 by 1. The weights come from `packIntegers`, with a row for each
 * `[kernelHeight][kernelWidth][channel]`. The sums are exact in 32 bits. The work is that of `conv`.
 */
export const integerProduct: Kernel<IntegerTensor, IntegerScalar | EndingScalar> = describeKernel(
  "rt_product_i8_to_f32_v1",
  { x: "i8", weights: "i8", quantization: "f32", bias: "f32", residual: "f32", y: "f32" },
  [...INTEGER, ...ENDING],
  MULTIPLY_ADDS_PER_GROUP,
);

/**
 * `integerProduct` with only a bias, whose result s becomes `clamp(round(s / yScale) + yZero, yLow, yHigh)`. With a residual,
 * s is first replaced by `sumScale * clamp(round(s / sumScale), sumLow, sumHigh) + residualScale * (residual - residualZero)`.
 * A number within a few units in the last place of a half may round either way.
 */
export const integerProductToBytes: Kernel<IntegerTensor, IntegerScalar | (typeof REQUANTIZATION)[number]> =
  describeKernel(
    "rt_product_i8_to_i8_v1",
    { x: "i8", weights: "i8", quantization: "f32", bias: "f32", residual: "i8", y: "i8" },
    [...INTEGER, ...REQUANTIZATION],
    MULTIPLY_ADDS_PER_GROUP,
  );
