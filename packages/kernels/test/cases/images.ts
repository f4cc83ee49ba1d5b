import {
  conv,
  convTranspose,
  depthwise,
  packConv,
  packConvTranspose,
  packDepthwise,
  pool,
  PoolMode,
} from "@rt/kernels/internal";
import { withEnding } from "./ending.ts";
import { forEachIndex, SUM_ERROR } from "./random.ts";

function randomAxis(random, most, { taps, stride, dilation } = {}) {
  taps ??= random.pick([1, 2, 3, 3, 4, 5, 7]);
  stride ??= random.pick([1, 1, 2, 2, 3]);
  dilation ??= random.pick([1, 1, 1, 2, 3]);
  const [size, reach] = [random.size(most), (taps - 1) * dilation + 1];
  const [before, after] = [0, 1].map(() => (random.chance(0.7) ? reach >> 1 : random.int(-1, reach)));
  const slid = Math.max(random.pick([Math.floor, Math.ceil])((size + before + after - reach) / stride) + 1, 0);
  const spread = Math.max((size - 1) * stride + reach - before - after + random.int(0, stride - 1), 0);
  return {
    size,
    taps,
    stride,
    dilation,
    before,
    after,
    slid,
    spread,
    place: (at, tap) => at * stride + tap * dilation - before,
  };
}

function randomAxes(random, most, fixed) {
  const isFlat = !fixed && random.chance(0.15);
  const down = isFlat ? randomAxis(random, 1, { taps: 1 }) : randomAxis(random, most, fixed);
  return [down, randomAxis(random, isFlat ? 2 * most * most : most, fixed)];
}

function windowScalars(batch, channels, [down, across], outHeight, outWidth) {
  return {
    ...{ batch, channels, height: down.size, width: across.size, outHeight, outWidth },
    ...{ kernelHeight: down.taps, strideHeight: down.stride, dilationHeight: down.dilation, padTop: down.before },
    ...{ kernelWidth: across.taps, strideWidth: across.stride, dilationWidth: across.dilation, padLeft: across.before },
  };
}

export function randomWindow(random) {
  const axes = randomAxes(random, 9);
  return windowScalars(random.size(2), 0, axes, axes[0].slid, axes[1].slid);
}

/** The weights are in ONNX's order. Returns the case without its ending. */
function convolve(random, axes, { batch, groups, inputs, outputs }, isTransposed) {
  const [down, across] = axes;
  const [channels, outChannels, taps] = [groups * inputs, groups * outputs, down.taps * across.taps];
  const [outHeight, outWidth] = axes.map((axis) => (isTransposed ? axis.spread : axis.slid));
  const x = random.spoil(random.floats(batch * down.size * across.size * channels));
  const weights = random.floats(groups * inputs * outputs * taps);
  const length = batch * outHeight * outWidth * outChannels;
  const [sums, sizes] = [new Float64Array(length), new Float64Array(length)];
  // The window slides over the far image, once for each pixel of the near one.
  const images = [
    [outHeight, outWidth],
    [down.size, across.size],
  ];
  const [[nearHeight, nearWidth], [farHeight, farWidth]] = isTransposed ? images.reverse() : images;
  const [inputStride, outputStride] = isTransposed ? [outputs * taps, taps] : [taps, inputs * taps];
  forEachIndex([batch, nearHeight, nearWidth, down.taps, across.taps], (image, row, column, i, j) => {
    const [farRow, farColumn] = [down.place(row, i), across.place(column, j)];
    if (farRow < 0 || farRow >= farHeight || farColumn < 0 || farColumn >= farWidth) return;
    const near = (image * nearHeight + row) * nearWidth + column;
    const far = (image * farHeight + farRow) * farWidth + farColumn;
    const [from, to] = isTransposed ? [near, far] : [far, near];
    for (let channel = 0; channel < outChannels; channel++) {
      const group = Math.floor(channel / outputs);
      const filter = group * inputs * outputs * taps + (channel % outputs) * outputStride + i * across.taps + j;
      for (let input = 0; input < inputs; input++) {
        const term = x[from * channels + group * inputs + input] * weights[filter + input * inputStride];
        sums[to * outChannels + channel] += term;
        sizes[to * outChannels + channel] += Math.abs(term);
      }
    }
  });
  return { x, weights, sums, sizes, outChannels, scalars: windowScalars(batch, channels, axes, outHeight, outWidth) };
}

function denseCase(random, axes, counts, isTransposed) {
  const { x, weights, sums, sizes, outChannels, ...window } = convolve(random, axes, counts, isTransposed);
  const scalars = { ...window.scalars, outChannels, groups: counts.groups };
  const [kernel, pack] = isTransposed ? [convTranspose, packConvTranspose] : [conv, packConv];
  return withEnding(
    random,
    { kernel, scalars, tensors: { x, weights: pack(weights, scalars) } },
    sums,
    sizes,
    outChannels,
  );
}

export function convCase(random, isTransposed) {
  const [most, inputs, outputs] = random.pick([
    [14, 4, 40],
    [6, 40, 80],
    [3, 300, 20],
  ]);
  const fixed = random.chance(0.2) ? { taps: 1, stride: 1 } : undefined;
  const counts = {
    batch: random.size(2),
    groups: random.pick([1, 1, 1, 2, 3]),
    inputs: random.size(inputs),
    outputs: random.size(outputs),
  };
  return denseCase(random, randomAxes(random, most, fixed), counts, isTransposed);
}

/** Windows of 3 by 3 over enough channels and pixels for Winograd's form. */
export function squareConvCase(random) {
  const [most, inputs, outputs] = random.pick([
    [30, 40, 40],
    [12, 70, 90],
    [9, 300, 40],
  ]);
  const counts = {
    batch: random.int(1, 2),
    groups: 1,
    inputs: random.int(32, inputs),
    outputs: random.int(32, outputs),
  };
  const made = denseCase(random, randomAxes(random, most, { taps: 3, stride: 1, dilation: 1 }), counts, false);
  // Its error does not follow the terms of one sum. This is 1e-5 of about the largest sum.
  return { ...made, bound: made.bound.fill(1e-5 * 3 * Math.sqrt(counts.inputs)) };
}

/** A window so deep that the kernel cannot gather it at once. */
export function deepConvCase(random) {
  const axes = [0, 1].map(() => randomAxis(random, 4, { taps: 5, stride: 1 }));
  return denseCase(random, axes, { batch: 2, groups: 1, inputs: random.int(700, 900), outputs: 3 }, false);
}

export function depthwiseCase(random) {
  const [most, mostChannels] = random.pick([
    [20, 40],
    [9, 300],
  ]);
  const counts = { batch: random.size(2), groups: random.size(mostChannels), inputs: 1, outputs: 1 };
  const { x, weights, sums, sizes, scalars } = convolve(random, randomAxes(random, most), counts, false);
  const tensors = { x, weights: packDepthwise(weights, counts.groups) };
  return withEnding(random, { kernel: depthwise, scalars, tensors }, sums, sizes, counts.groups);
}

export function poolCase(random) {
  const axes = randomAxes(random, 9);
  const [down, across] = axes;
  const [batch, channels, mode] = [random.size(2), random.size(150), random.pick(Object.values(PoolMode))];
  const x = random.spoil(random.floats(batch * down.size * across.size * channels));
  const placesOf = (axis, at, low, high) =>
    Array.from({ length: axis.taps }, (_, tap) => axis.place(at, tap)).filter((place) => place >= low && place < high);
  const expected = [];
  forEachIndex([batch, down.slid, across.slid], (image, ...at) => {
    const [rows, columns] = axes.map((axis, i) => placesOf(axis, at[i], 0, axis.size));
    const padded = axes.map((axis, i) => placesOf(axis, at[i], -axis.before, axis.size + axis.after).length);
    const pixels = rows.flatMap((row) => columns.map((column) => (image * down.size + row) * across.size + column));
    const divisor = mode === PoolMode.average ? pixels.length : padded[0] * padded[1];
    for (let channel = 0; channel < channels; channel++) {
      const values = pixels.map((pixel) => x[pixel * channels + channel]);
      expected.push(mode === PoolMode.max ? Math.max(...values) : values.reduce((a, b) => a + b, 0) / divisor);
    }
  });
  const window = windowScalars(batch, channels, axes, down.slid, across.slid);
  return {
    kernel: pool,
    scalars: { ...window, padBottom: down.after, padRight: across.after, mode },
    tensors: { x },
    expected,
    bound: expected.map(() => (mode === PoolMode.max ? 0 : SUM_ERROR)),
  };
}
