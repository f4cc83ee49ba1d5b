import { describeKernel, type Kernel } from "./description.ts";
import { ENDING, type EndingScalar, type EndingTensor } from "./ending.ts";
import { MULTIPLY_ADDS_PER_GROUP } from "./products.ts";
import { ELEMENTS_PER_GROUP } from "./rows.ts";

/**
 * The scalars of a window that slides over `x[batch, height, width, channels]`, and gives `y[batch, outHeight, outWidth,
 * ...]`. Row r of y and row t of the window meet row `r * strideHeight + t * dilationHeight - padTop` of x, and columns
 * likewise. What lies outside x is padding, on any side. Strides and dilations are at least 1, and a pad may be negative.
 */
export const WINDOW = [
  "batch",
  "height",
  "width",
  "channels",
  "outHeight",
  "outWidth",
  "kernelHeight",
  "kernelWidth",
  "strideHeight",
  "strideWidth",
  "dilationHeight",
  "dilationWidth",
  "padTop",
  "padLeft",
] as const;
export type WindowScalar = (typeof WINDOW)[number];

type ConvTensor = "x" | "weights" | EndingTensor | "y";
export type ConvKernel = Kernel<ConvTensor, WindowScalar | "outChannels" | "groups" | EndingScalar>;

const CONV_TENSORS = { x: "f32", weights: "f32", bias: "f32", residual: "f32", y: "f32" } as const;

function describeConv(symbol: string): ConvKernel {
  return describeKernel(symbol, CONV_TENSORS, [...WINDOW, "outChannels", "groups", ...ENDING], MULTIPLY_ADDS_PER_GROUP);
}

/**
 * A convolution with padding of 0, and then the ending. `groups` divides both `channels` and `outChannels`. The weights
 * come from `packConv`. The work is the number of elements of y, times `kernelHeight * kernelWidth * channels / groups`.
 */
export const conv: ConvKernel = describeConv("rt_conv_v1");

/**
 * The transpose of `conv`: row r of x and row t of the window add to row `r * strideHeight + t * dilationHeight - padTop`
 * of y, and columns likewise. The weights come from `packConvTranspose`. The work is the number of elements of x, times
 * `kernelHeight * kernelWidth * outChannels / groups`.
 */
export const convTranspose: ConvKernel = describeConv("rt_conv_transpose_v1");

/**
 * `conv` where each channel is a group, and gives one channel. The weights come from `packDepthwise`. The work is the
 * number of elements of y, times `kernelHeight * kernelWidth`.
 */
export const depthwise: Kernel<ConvTensor, WindowScalar | EndingScalar> = describeKernel(
  "rt_depthwise_v1",
  CONV_TENSORS,
  [...WINDOW, ...ENDING],
  MULTIPLY_ADDS_PER_GROUP,
);

/** The values of the scalar `mode`. */
export const PoolMode = {
  /** NaN wins, and a window with nothing of x gives -inf. */
  max: 0,
  /** Divides by the number of the window's places that lie in x. */
  average: 1,
  /** Also counts the places in the four pads, but not those that overhang `padBottom` or `padRight`. */
  averageWithPadding: 2,
} as const;
export type PoolMode = (typeof PoolMode)[keyof typeof PoolMode];

/** Pools each channel. The work is the number of elements of y, times `kernelHeight * kernelWidth`. */
export const pool: Kernel<"x" | "y", WindowScalar | "padBottom" | "padRight" | "mode"> = describeKernel(
  "rt_pool_v1",
  { x: "f32", y: "f32" },
  [...WINDOW, "padBottom", "padRight", "mode"],
  4 * ELEMENTS_PER_GROUP,
);
