// Convolutions, pools and what goes with them, over one to three axes of space.
import { isFloat } from "@rt/graph/internal";
import { f32, float, i64 } from "../../support/onnx/index.ts";
import { fixed, type Known, range, type Sizes, steady, type Step, type StepKind } from "./step.ts";
import { ending } from "./transformer-steps.ts";

/** The window fits the padded input in every call. */
function windowOver(s: Step, space: readonly Sizes[], dilates: boolean) {
  const { random } = s;
  const kernel = random.pick([1, 3, 3, undefined]);
  const axes = space.map((sizes) => {
    const taps = kernel ?? random.int(1, 4);
    const dilation = dilates && random.chance(0.2) ? 2 : 1;
    const extent = (taps - 1) * dilation + 1;
    const pads = random.chance(0.6) ? [taps >> 1, (taps - 1) >> 1] : range(2).map(() => random.int(0, taps - 1));
    const fits = Math.min(...sizes) + pads[0] + pads[1] >= extent && Math.min(...sizes) >= dilation;
    return { taps: fits ? taps : 1, dilation, pads: fits ? pads : [0, 0], stride: random.pick([1, 1, 1, 2, 3]) };
  });
  return {
    kernel_shape: axes.map(({ taps }) => taps),
    strides: axes.map(({ stride }) => stride),
    dilations: axes.map(({ dilation }) => dilation),
    pads: [0, 1].flatMap((side) => axes.map(({ pads }) => pads[side])),
  };
}

function batchNorm(s: Step, { dtype }: Known, x: string, channels: number): string {
  const vector = (low: number) => s.operand(dtype, [fixed(channels)], low, 1.5);
  return s.op("BatchNormalization", [x, vector(-1.5), vector(-1), vector(-1), vector(0.5)]);
}

function convolution(s: Step, x: Known, channels: number, isTransposed: boolean): string {
  const { random } = s;
  const space = x.shape.slice(2);
  const window = windowOver(s, space, true);
  const { kernel_shape, strides, dilations, pads } = window;
  const group = random.pick([1, 1, channels, ...[2, 3].filter((each) => channels % each === 0)]);
  const filters = group * random.pick(group === 1 ? [1, 3, 8, 16, 20, channels] : [1, 1, 2]);
  const leading = isTransposed ? [channels, filters / group] : [filters, channels / group];
  const depth = fixed(kernel_shape.reduce((product, taps) => product * taps, channels / group));
  const operands = [
    s.weights(x.dtype, [...leading, ...kernel_shape].map(fixed), depth),
    random.chance() ? s.operand(x.dtype, [fixed(filters)]) : undefined,
  ];
  const isSame =
    !isTransposed &&
    dilations.every((each) => each === 1) &&
    strides.every((each, axis) => each <= kernel_shape[axis]) &&
    random.chance(0.2);
  const isPaddedFirst = !isTransposed && !isSame && random.chance(0.2);
  const padding = [0, 0, ...pads.slice(0, space.length), 0, 0, ...pads.slice(space.length)];
  const input = isPaddedFirst ? s.op("Pad", [x.name, i64(padding), s.scalar(x, s.usually(0, 1))]) : x.name;
  const output_padding = isTransposed ? strides.map((stride) => random.int(0, stride - 1)) : undefined;
  const auto_pad = isSame ? random.pick(["SAME_UPPER", "SAME_LOWER"]) : undefined;
  const attributes = { ...window, group, output_padding, auto_pad, pads: isSame || isPaddedFirst ? undefined : pads };
  const result = s.op(isTransposed ? "ConvTranspose" : "Conv", [input, ...operands], attributes);

  const places = space.map((sizes, axis) =>
    sizes.map((size) => {
      const [stride, cut] = [
        strides[axis],
        (kernel_shape[axis] - 1) * dilations[axis] - pads[axis] - pads[axis + space.length],
      ];
      if (isTransposed) return Math.max((size - 1) * stride + 1 + cut + output_padding[axis], 0);
      return isSame ? Math.ceil(size / stride) : Math.floor((size - 1 - cut) / stride) + 1;
    }),
  );
  const normalized = random.chance(0.4) ? batchNorm(s, x, result, filters) : result;
  return ending(s, x, normalized, [x.shape[0], fixed(filters), ...places], [filters, ...space.map(() => 1)].map(fixed));
}

const ofImages =
  (kind: (s: Step, x: Known, channels: number) => string | undefined): StepKind =>
  (s, x) => {
    const channels = steady(x.shape[1]);
    const isImage = isFloat(x.dtype) && x.shape.length >= 3 && !x.shape.slice(2).flat().includes(0);
    return isImage && channels ? kind(s, x, channels) : undefined;
  };

export const IMAGE_STEPS: Record<string, StepKind> = {
  conv: ofImages((s, x, channels) => convolution(s, x, channels, false)),
  convOrTransposed: ofImages((s, x, channels) => convolution(s, x, channels, s.random.chance())),
  pool: ofImages((s, x) => {
    const window = { ...windowOver(s, x.shape.slice(2), s.random.chance(0.3)), ceil_mode: s.random.int(0, 1) };
    return s.random.chance()
      ? s.op("MaxPool", [x.name], window)
      : s.op("AveragePool", [x.name], { ...window, count_include_pad: s.random.int(0, 1) });
  }),
  excite: ofImages((s, x) => {
    const pooled = s.op(s.random.pick(["GlobalAveragePool", "GlobalMaxPool"]), [x.name]);
    return s.random.chance() ? pooled : s.commuted("Mul", x.name, s.op("HardSigmoid", [pooled]));
  }),
  imageNorm: ofImages((s, x, channels) => {
    const operands = [x.name, ...range(2).map(() => s.operand(x.dtype, [fixed(channels)]))];
    return s.random.pick([
      () => batchNorm(s, x, x.name, channels),
      () => s.op("InstanceNormalization", operands, { epsilon: float(0.05) }),
      () => s.op("GroupNormalization", operands, { epsilon: float(0.05), num_groups: channels % 2 ? 1 : 2 }),
    ])();
  }),
  resize: ofImages((s, x) => {
    const scales = f32(x.shape.map((_, axis) => (axis < 2 ? 1 : s.random.pick([1, 2, 2, 1.5]))));
    return s.op("Resize", [x.name, undefined, scales], { mode: s.random.pick(["nearest", "linear"]) });
  }),
};
