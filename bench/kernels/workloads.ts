// The heavy steps of some well-known models.
import {
  Activation,
  attention,
  conv,
  convTranspose,
  depthwise,
  integerProduct,
  integerProductToBytes,
  type Kernel,
  linear,
  linearBlocks,
  matmul,
  packedBlocksLength,
  packedConvLength,
  packedIntegersLength,
  packedMatrixLength,
  Residual,
  type WeightFormat,
} from "@rt/kernels/internal";
import type { Job } from "../../packages/kernels/runner/job.ts";

export interface Workload extends Omit<Job, "groups" | "threads"> {
  readonly name: string;
  readonly multiplyAdds: number;
  /** Whether the second tensor is weights, which a model reads once in each call. */
  readonly hasWeights: boolean;
}

const ENDINGS = {
  bias: { hasBias: 1 },
  relu: { hasBias: 1, activation: Activation.clamp, beta: Infinity },
  gelu: { hasBias: 1, activation: Activation.gelu },
  residual: { hasBias: 1, residualMode: Residual.beforeActivation },
  hardSwish: { hasBias: 1, activation: Activation.hardSwish, alpha: 1 / 6, beta: 0.5 },
};
type Ending = keyof typeof ENDINGS;

function product(rows: number, depth: number, columns: number, ending: Ending, format: WeightFormat = "f32"): Workload {
  const y = rows * columns;
  return {
    name: `linear ${format} ${rows}x${depth}x${columns} ${ending}`,
    kernel: linear[format],
    scalars: { rows, columns, depth, xRowStride: depth, ...ENDINGS[ending] },
    lengths: { x: rows * depth, weights: packedMatrixLength(format, depth, columns), bias: columns, residual: y, y },
    multiplyAdds: y * depth,
    hasWeights: true,
  };
}

function encoderLayer(rows: number, width: number, format?: WeightFormat): Workload[] {
  return [
    product(rows, width, 3 * width, "bias", format),
    product(rows, width, width, "residual", format),
    product(rows, width, 4 * width, "gelu", format),
    product(rows, 4 * width, width, "residual", format),
  ];
}

function batched(inner: number, rows: number, depth: number, columns: number): Workload {
  const [a, b] = [rows * depth, depth * columns];
  return {
    name: `matmul ${inner} of ${rows}x${depth}x${columns}`,
    kernel: matmul,
    scalars: {
      ...{ outer: 1, inner, rows, columns, depth },
      ...{
        aInnerStride: a,
        aRowStride: depth,
        aColumnStride: 1,
        bInnerStride: b,
        bRowStride: columns,
        bColumnStride: 1,
      },
    },
    lengths: { a: inner * a, b: inner * b, y: inner * rows * columns },
    multiplyAdds: inner * a * columns,
    hasWeights: false,
  };
}

/** Several queries read a joined projection, and one reads a cache. The mask has a value for each key, or each score. */
function heads(count: number, keyHeads: number, size: number, queries: number, keys: number, maskRows = 1): Workload {
  const joined = (count + 2 * keyHeads) * size;
  const [headStride, rowStride] = queries > 1 ? [size, joined] : [keys * size, size];
  return {
    name: `attention ${count}/${keyHeads} heads of ${size}, ${queries}x${keys}${maskRows > 1 ? " full mask" : ""}`,
    kernel: attention,
    scalars: {
      ...{ batch: 1, heads: count, keyHeads, queries, keys, headSize: size, valueSize: size, scale: size ** -0.5 },
      ...{ qHeadStride: size, qRowStride: joined, yHeadStride: size, yRowStride: count * size },
      ...{ kHeadStride: headStride, kRowStride: rowStride, vHeadStride: headStride, vRowStride: rowStride },
      ...{ hasMask: 1, maskRowStride: maskRows > 1 ? keys : 0, maskColumnStride: 1 },
    },
    lengths: {
      q: queries * joined,
      k: keys * joined,
      v: keys * joined,
      mask: maskRows * keys,
      y: queries * count * size,
    },
    multiplyAdds: 2 * count * queries * keys * size,
    hasWeights: false,
  };
}

function image(kernel: Kernel, [size, channels, outChannels, taps, stride]: number[], ending: Ending): Workload {
  const outSize = kernel === convTranspose ? size * stride : Math.ceil(size / stride);
  const pad = (taps - 1) >> 1;
  const filters = { channels, outChannels, groups: 1, kernelHeight: taps, kernelWidth: taps };
  const y = outSize ** 2 * outChannels;
  const inputs = kernel === depthwise ? 1 : channels;
  return {
    name: `${kernel.symbol.slice(3, -3)} ${size}x${size} ${channels}>${outChannels} ${taps}x${taps}/${stride} ${ending}`,
    kernel,
    scalars: {
      ...(kernel === depthwise ? { channels, kernelHeight: taps, kernelWidth: taps } : filters),
      ...{ batch: 1, height: size, width: size, outHeight: outSize, outWidth: outSize, padTop: pad, padLeft: pad },
      ...{ strideHeight: stride, strideWidth: stride, dilationHeight: 1, dilationWidth: 1, ...ENDINGS[ending] },
    },
    lengths: {
      ...{ x: size ** 2 * channels, bias: outChannels, residual: y, y },
      weights: kernel === depthwise ? taps ** 2 * channels : packedConvLength(filters),
    },
    multiplyAdds: Math.min(size, outSize) ** 2 * outChannels * taps ** 2 * inputs,
    hasWeights: true,
  };
}

function inBlocks(rows: number, depth: number, columns: number, bits: 4 | 8, roundsX: boolean): Workload {
  const plain = product(rows, depth, columns, "bias");
  const format = { bits, blockSize: 32, hasHalfScales: true, hasZeros: false, hasOffsets: false };
  return {
    ...plain,
    name: `linear ${bits} bits ${rows}x${depth}x${columns}${roundsX ? " rounded" : ""}`,
    kernel: linearBlocks,
    scalars: { ...plain.scalars, bits, blockSize: 32, hasHalfScales: 1, roundsX: Number(roundsX) },
    lengths: { ...plain.lengths, weights: packedBlocksLength(format, depth, columns) },
  };
}

/** As `image`. With no ending, the result is bytes. */
function ofBytes(shape: number[], ending?: Ending): Workload {
  const plain = image(conv, shape, ending ?? "bias");
  const kernel = ending ? integerProduct : integerProductToBytes;
  const scalars = Object.entries({ ...plain.scalars, yScale: 1, yHigh: 255 }).filter(([name]) =>
    (kernel as Kernel).scalars.includes(name),
  );
  const weights = packedIntegersLength(shape[1] * shape[3] ** 2, shape[2]);
  return {
    ...plain,
    name: plain.name.replace("conv", kernel.symbol.slice(3, -3)),
    kernel,
    scalars: Object.fromEntries(scalars),
    lengths: { ...plain.lengths, weights, quantization: 2 },
  };
}

const RESNET_STAGES = [56, 28, 14, 7].map((size) => [size, (64 * 56) / size]);

export const WORKLOADS: Readonly<Record<string, readonly Workload[]>> = {
  MiniLM: [32, 128, 512].flatMap((rows) => [...encoderLayer(rows, 384), heads(12, 12, 32, rows, rows)]),
  "MiniLM in bf16": [32, 512].flatMap((rows) => encoderLayer(rows, 384, "bf16Pairs")),
  DistilBERT: [...encoderLayer(128, 768), heads(12, 12, 64, 128, 128, 128), product(128, 768, 3072, "bias", "f16")],
  Whisper: [...encoderLayer(1500, 384), heads(6, 6, 64, 1500, 1500), batched(6, 256, 256, 64)],
  Decoding: [
    ...[product(1, 576, 960, "bias"), product(1, 576, 3072, "bias"), product(1, 1536, 576, "residual")],
    ...[product(1, 576, 49152, "bias"), product(1, 576, 3072, "bias", "bf16")],
    ...[4, 8, 16].map((rows) => product(rows, 576, 3072, "bias")),
    ...[heads(9, 3, 64, 1, 128), heads(9, 3, 64, 1, 2048), heads(12, 12, 64, 1, 1024)],
  ],
  "ResNet-50": [
    image(conv, [224, 3, 64, 7, 2], "relu"),
    ...RESNET_STAGES.flatMap(([size, width]) => [
      image(conv, [size, 4 * width, width, 1, 1], "relu"),
      image(conv, [size, width, width, 3, 1], "relu"),
      image(conv, [size, width, 4 * width, 1, 1], "residual"),
    ]),
    ...[
      [56, 128, 128, 3, 2],
      [14, 512, 512, 3, 2],
      [28, 512, 1024, 1, 2],
    ].map((shape) => image(conv, shape, "relu")),
  ],
  MobileNetV3: [
    ...[
      [224, 3, 16, 3, 2],
      [14, 40, 240, 1, 1],
      [7, 96, 576, 1, 1],
    ].map((shape) => image(conv, shape, "hardSwish")),
    ...[
      [56, 16, 16, 1, 1],
      [56, 16, 72, 1, 1],
      [28, 88, 24, 1, 1],
    ].map((shape) => image(conv, shape, "relu")),
    ...[
      [112, 16, 16, 3, 2],
      [56, 72, 72, 3, 2],
      [28, 88, 88, 3, 1],
    ].map((shape) => image(depthwise, shape, "relu")),
    ...[
      [14, 240, 240, 5, 1],
      [7, 576, 576, 5, 1],
    ].map((shape) => image(depthwise, shape, "hardSwish")),
  ],
  Quantized: [
    ...[1, 16, 256].flatMap((rows) => [
      inBlocks(rows, 576, 3072, 4, false),
      inBlocks(rows, 576, 3072, 4, true),
      inBlocks(rows, 576, 3072, 8, true),
    ]),
    ofBytes([12, 384, 384, 1, 1], "bias"),
    ofBytes([12, 384, 1536, 1, 1], "gelu"),
    ofBytes([12, 1536, 384, 1, 1], "residual"),
    ofBytes([224, 3, 64, 7, 2]),
    ...RESNET_STAGES.flatMap(([size, width]) => [
      ofBytes([size, width, width, 3, 1]),
      ofBytes([size, width, 4 * width, 1, 1]),
    ]),
  ],
  "U-Net": [image(convTranspose, [32, 256, 128, 2, 2], "bias"), image(convTranspose, [32, 128, 64, 4, 2], "relu")],
};
