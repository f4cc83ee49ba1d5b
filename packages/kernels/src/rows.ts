import { describeKernel, type Kernel, type View, view } from "./description.ts";

export const ELEMENTS_PER_GROUP = 2048;

/**
 * For each row of `x[rows, columns]`: `y = (x - mean) / sqrt(variance + epsilon) * scale + shift`. With `isRms` the mean
 * is taken to be 0. `scale` and `shift` have a value for each column. The work is `rows * columns`.
 */
export const norm: Kernel<
  "x" | "scale" | "shift" | "y",
  "rows" | "columns" | "epsilon" | "isRms" | "hasScale" | "hasShift"
> = describeKernel(
  "rt_norm_v1",
  { x: "f32", scale: "f32", shift: "f32", y: "f32" },
  ["rows", "columns", "epsilon", "isRms", "hasScale", "hasShift"],
  ELEMENTS_PER_GROUP,
);

/** For each row of `x[rows, columns]`: `y = exp(x - max) / sum(exp(x - max))`. The work is `rows * columns`. */
export const softmax: Kernel<"x" | "y", "rows" | "columns"> = describeKernel(
  "rt_softmax_v1",
  { x: "f32", y: "f32" },
  ["rows", "columns"],
  ELEMENTS_PER_GROUP,
);

/**
 * `y = x * cos + rotate(x) * sin`, where all four are `[batch, heads, rows, size]` with a contiguous last dimension, and
 * `size` is even. `rotate` turns the halves `(a, b)` of a row into `(-b, a)`, or with `isInterleaved` each pair of
 * neighbours. A stride of 0 broadcasts. The work is the number of elements of y.
 */
export const rotary: Kernel<
  "x" | "cos" | "sin" | "y",
  "batch" | "heads" | "rows" | "size" | View<"x" | "cos" | "sin", "Batch" | "Head" | "Row"> | "isInterleaved"
> = describeKernel(
  "rt_rotary_v1",
  { x: "f32", cos: "f32", sin: "f32", y: "f32" },
  [
    ...(["batch", "heads", "rows", "size"] as const),
    ...view("x", "Batch", "Head", "Row"),
    ...view("cos", "Batch", "Head", "Row"),
    ...view("sin", "Batch", "Head", "Row"),
    "isInterleaved",
  ],
  ELEMENTS_PER_GROUP,
);
