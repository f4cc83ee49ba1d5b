// The layouts of the weights of convolutions. Each takes them in the order that ONNX and PyTorch store them in.
import { invalidArgument } from "@rt/base/internal";
import { packedMatrixLength, PANEL_COLUMNS } from "./pack.ts";

/** The channels are those of all groups together. */
export interface FilterShape {
  readonly channels: number;
  readonly outChannels: number;
  readonly groups: number;
  readonly kernelHeight: number;
  readonly kernelWidth: number;
}

/** How many elements `packConv` and `packConvTranspose` give. */
export function packedConvLength({ channels, outChannels, groups, kernelHeight, kernelWidth }: FilterShape): number {
  return groups * packedMatrixLength("f32", (kernelHeight * kernelWidth * channels) / groups, outChannels / groups);
}

/** Each group becomes a matrix in the format `f32`, with a row for each `[kernelHeight][kernelWidth][channel]`. */
function packGroups(weights: Float32Array, shape: FilterShape, isTransposed: boolean): Float32Array {
  const { groups } = shape;
  const [inputs, outputs] = [shape.channels / groups, shape.outChannels / groups];
  const taps = shape.kernelHeight * shape.kernelWidth;
  if (!Number.isInteger(inputs) || !Number.isInteger(outputs)) {
    throw invalidArgument("groups", `a divisor of ${shape.channels} and ${shape.outChannels}`, groups);
  }
  const groupLength = inputs * outputs * taps;
  if (weights.length !== groups * groupLength) {
    throw invalidArgument("the number of weights", `${groups * groupLength}`, weights.length);
  }
  const [inputStride, outputStride] = isTransposed ? [outputs * taps, taps] : [taps, inputs * taps];
  const packed = new Float32Array(packedConvLength(shape));
  let to = 0;
  for (let group = 0; group < groups; group++) {
    for (let first = 0; first < outputs; first += PANEL_COLUMNS) {
      const count = Math.min(PANEL_COLUMNS, outputs - first);
      for (let tap = 0; tap < taps; tap++) {
        for (let input = 0; input < inputs; input++, to += PANEL_COLUMNS) {
          const from = group * groupLength + first * outputStride + input * inputStride + tap;
          for (let n = 0; n < count; n++) packed[to + n] = weights[from + n * outputStride];
        }
      }
    }
  }
  return packed;
}

/** Takes `[outChannels][channels / groups][kernelHeight][kernelWidth]`. */
export function packConv(weights: Float32Array, shape: FilterShape): Float32Array {
  return packGroups(weights, shape, false);
}

/** Takes `[channels][outChannels / groups][kernelHeight][kernelWidth]`. */
export function packConvTranspose(weights: Float32Array, shape: FilterShape): Float32Array {
  return packGroups(weights, shape, true);
}

/** Turns `[channels][kernelHeight][kernelWidth]` into `[kernelHeight][kernelWidth][channels]`, of the same length. */
export function packDepthwise(weights: Float32Array, channels: number): Float32Array {
  const taps = weights.length && weights.length / channels;
  if (!Number.isInteger(taps))
    throw invalidArgument("the number of weights", `a multiple of ${channels}`, weights.length);
  return weights.map((_, index) => weights[(index % channels) * taps + Math.floor(index / channels)]);
}
