import { describeKernel, type Kernel } from "./description.ts";
import { MULTIPLY_ADDS_PER_GROUP } from "./products.ts";

/** The values of the scalar `cell`. Each is as in ONNX, with its order of gates, no peepholes and the usual activations. */
export const Cell = {
  tanh: 0,
  relu: 1,
  gru: 2,
  /** ONNX's `linear_before_reset`. */
  gruResetAfter: 3,
  lstm: 4,
} as const;
export type Cell = (typeof Cell)[keyof typeof Cell];

export const MAX_HIDDEN = 8192;

/**
 * The steps of a recurrent layer, in one or two directions. The second runs backwards, and with `isReversed` the first does.
 *
 * - x is `[steps, batch, directions, gates, hidden]`: the input's products, with the biases.
 * - The weights are those of the state: for each direction and gate, a matrix `[hidden, hidden]` in the format `f32`.
 * - `bias` is `[directions, hidden]`, and is added to the state's product for the last gate of a GRU.
 * - `initial` is `[states, batch, directions, hidden]`, or else zeros. An LSTM has two states, and the others one.
 * - y is `[steps + states, batch, directions, hidden]`: the output of each step, and then the last states.
 * - `lengths` has a number of steps for each sequence. Its later outputs are 0, and so are the states of one with none.
 *
 * The work is the number of elements of x, times `hidden`.
 */
export const recurrent: Kernel<
  "x" | "weights" | "bias" | "initial" | "lengths" | "y",
  "steps" | "batch" | "directions" | "hidden" | "cell" | "isReversed" | "hasInitial" | "hasLengths"
> = describeKernel(
  "rt_recurrent_v1",
  { x: "f32", weights: "f32", bias: "f32", initial: "f32", lengths: "i32", y: "f32" },
  ["steps", "batch", "directions", "hidden", "cell", "isReversed", "hasInitial", "hasLengths"],
  MULTIPLY_ADDS_PER_GROUP,
);
