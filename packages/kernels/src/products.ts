import { describeKernel, type ElementType, type Kernel, type View, view } from "./description.ts";
import { ENDING, type EndingScalar, type EndingTensor } from "./ending.ts";
import type { WeightFormat } from "./pack.ts";

/** Small, so that a product with one row is shared too. */
export const MULTIPLY_ADDS_PER_GROUP = 16384;

export type LinearKernel = Kernel<
  "x" | "weights" | EndingTensor | "y",
  "rows" | "columns" | "depth" | View<"x", "Row"> | EndingScalar
>;

function describeLinear(symbol: string, weights: ElementType): LinearKernel {
  return describeKernel(
    symbol,
    { x: "f32", weights, bias: "f32", residual: "f32", y: "f32" },
    ["rows", "columns", "depth", ...view("x", "Row"), ...ENDING],
    MULTIPLY_ADDS_PER_GROUP,
  );
}

/**
 * `y[rows, columns] = ending(x[rows, depth] * W[depth, columns])`, with one kernel for each format that `packMatrix`
 * gives W. Only that of `bf16Pairs` may round x. The work is `rows * columns * depth`.
 */
export const linear: Readonly<Record<WeightFormat, LinearKernel>> = {
  f32: describeLinear("rt_linear_f32_v1", "f32"),
  f16: describeLinear("rt_linear_f16_v1", "i16"),
  bf16: describeLinear("rt_linear_bf16_v1", "i16"),
  bf16Pairs: describeLinear("rt_linear_bf16_pairs_v1", "i16"),
};

/**
 * `y[outer, inner, rows, columns] = a[outer, inner, rows, depth] * b[outer, inner, depth, columns]`. A stride of 0
 * broadcasts. The work is the product of the five sizes.
 */
export const matmul: Kernel<
  "a" | "b" | "y",
  "outer" | "inner" | "rows" | "columns" | "depth" | View<"a" | "b", "Outer" | "Inner" | "Row" | "Column">
> = describeKernel(
  "rt_matmul_v1",
  { a: "f32", b: "f32", y: "f32" },
  [
    "outer",
    "inner",
    "rows",
    "columns",
    "depth",
    ...view("a", "Outer", "Inner", "Row", "Column"),
    ...view("b", "Outer", "Inner", "Row", "Column"),
  ],
  MULTIPLY_ADDS_PER_GROUP,
);

/**
 * `y = softmax(scale * q * transpose(k) + mask) * v`, for each batch and head.
 *
 * - q is `[batch, heads, queries, headSize]`, k `[batch, keyHeads, keys, headSize]`, v `[batch, keyHeads, keys,
 *   valueSize]` and y `[batch, heads, queries, valueSize]`. The last dimension of each is contiguous.
 * - `heads` is a multiple of `keyHeads`, and head h uses key head `floor(h / (heads / keyHeads))`.
 * - The mask is `[batch, heads, queries, keys]`, and a stride of 0 broadcasts.
 * - With `isCausal`, query i sees only the keys up to `i + causalOffset`, which may be negative. The rest score -inf,
 *   and their values may be left unread.
 * - A query whose scores are all -inf gives NaN, or 0 with `zeroesMaskedRows`. With no keys, y is 0.
 *
 * The work is `batch * heads * queries * keys * (headSize + valueSize)`.
 */
export const attention: Kernel<
  "q" | "k" | "v" | "mask" | "y",
  | ("batch" | "heads" | "keyHeads" | "queries" | "keys" | "headSize" | "valueSize")
  | View<"q" | "k" | "v", "Batch" | "Head" | "Row">
  | View<"mask", "Batch" | "Head" | "Row" | "Column">
  | `y${"Batch" | "Head" | "Row"}Stride`
  | ("scale" | "hasMask" | "isCausal" | "causalOffset" | "zeroesMaskedRows")
> = describeKernel(
  "rt_attention_v1",
  { q: "f32", k: "f32", v: "f32", mask: "f32", y: "f32" },
  [
    ...(["batch", "heads", "keyHeads", "queries", "keys", "headSize", "valueSize"] as const),
    ...view("q", "Batch", "Head", "Row"),
    ...view("k", "Batch", "Head", "Row"),
    ...view("v", "Batch", "Head", "Row"),
    ...view("mask", "Batch", "Head", "Row", "Column"),
    ...(["yBatchStride", "yHeadStride", "yRowStride"] as const),
    ...(["scale", "hasMask", "isCausal", "causalOffset", "zeroesMaskedRows"] as const),
  ],
  MULTIPLY_ADDS_PER_GROUP,
);
