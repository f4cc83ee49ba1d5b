import * as kernels from "@rt/kernels/internal";
import { withEnding } from "./ending.ts";
import { randomWindow } from "./images.ts";
import { fromF16, randomShape } from "./products.ts";
import { forEachIndex } from "./random.ts";

const { fround } = Math;
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const roundToEven = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

/** Now and then only the ends of the range, at which sums of 16 bits would saturate. */
function randomBytes(random, length, low, high) {
  const next = random.chance(0.3) ? () => random.pick([low, high]) : () => random.int(low, high);
  return (low < 0 ? Int8Array : Uint8Array).from({ length }, next);
}

function randomGrid(random, depth, columns, fill) {
  const { data, offset, strides, at } = random.view([depth, columns]);
  const filled = fill(data.length);
  return { data: filled, offset, depthStride: strides[0], columnStride: strides[1], at: (k, n) => filled[at(k, n)] };
}

function roundedInBlocks(row, blockSize) {
  return row.map((value, k) => {
    const first = k - (k % blockSize);
    const largest = Math.max(...row.subarray(first, first + blockSize).map(Math.abs));
    return largest && roundToEven(fround(value * fround(127 / largest))) * fround(largest / 127);
  });
}

export function blocksCase(random) {
  const [rows, columns, depth] = randomShape(random);
  const [bits, blockSize] = [random.pick([4, 8]), random.pick([16, 32, 32, 48, 128, 256])];
  const [blocks, isHalf, roundsX] = [Math.ceil(depth / blockSize), random.flag(), random.flag()];
  const shift = random.pick([0, 2 ** (bits - 1)]);
  const codesOf = (length) => randomBytes(random, length, -shift, 2 ** bits - 1 - shift);
  const floatsOf = (length) =>
    isHalf
      ? Uint16Array.from({ length }, () => random.int(0, 0x2fff) | (random.flag() << 15))
      : random.floats(length, 0.1);
  const codes = randomGrid(random, depth, columns, codesOf);
  const [scales, zeros, offsets] = [floatsOf, random.flag() && codesOf, random.chance(0.3) && floatsOf].map((fill) =>
    fill ? randomGrid(random, blocks, columns, fill) : undefined,
  );
  const matrix = { bits, blockSize, depth, columns, codes, scales, zeros, offsets, shift };
  const valueOf = (grid, k, n) => (isHalf ? fromF16 : Number)(grid?.at(Math.floor(k / blockSize), n) ?? 0);
  const [weights, weightSizes] = [[], []];
  forEachIndex([columns, depth], (n, k) => {
    const zero = zeros?.at(Math.floor(k / blockSize), n) ?? 2 ** (bits - 1) - shift;
    weights.push(valueOf(scales, k, n) * (codes.at(k, n) - zero) + valueOf(offsets, k, n));
    weightSizes.push(Math.abs(valueOf(scales, k, n)) * 2 ** bits + Math.abs(valueOf(offsets, k, n)));
  });

  const x = random.view([rows, depth], { contiguous: 1 });
  // The kernel may round a product with or without its addition, so x stays clear of the halves.
  const step = 2 ** random.int(-9, -5);
  if (roundsX) x.data = x.data.map(() => (random.int(-126, 126) + random.pick([-0.3, 0, 0.3])) * step);
  const [sums, sizes] = [new Float64Array(rows * columns), new Float64Array(rows * columns)];
  for (let i = 0; i < rows; i++) {
    const given = x.data.subarray(x.at(i, 0), x.at(i, depth));
    for (let k = 0; roundsX && k < depth; k += blockSize) given[k] = random.pick([-127, 127, 254]) * step * 4;
    const row = roundsX ? roundedInBlocks(given, blockSize) : given;
    for (let n = 0; n < columns; n++) {
      for (let k = 0; k < depth; k++) {
        sums[i * columns + n] += row[k] * weights[n * depth + k];
        sizes[i * columns + n] += Math.abs(row[k]) * weightSizes[n * depth + k];
      }
    }
  }
  const format = Object.entries(kernels.blockFormatOf(matrix)).map(([name, value]) => [name, Number(value)]);
  const scalars = { rows, columns, depth, roundsX, ...x.scalars("x", "Row"), ...Object.fromEntries(format) };
  const tensors = { x: x.data, weights: kernels.packBlocks(matrix) };
  return withEnding(random, { kernel: kernels.linearBlocks, scalars, tensors }, sums, sizes, columns);
}

/** The operand `quantization`, and what it comes to. */
function randomQuantization(random, isSigned) {
  if (isSigned || random.flag()) {
    const [scale, zero] = [random.pick([0.25, fround(0.013)]), random.int(0, 255) - 128 * isSigned];
    return { quantization: Float32Array.of(scale, zero), isRange: 0, scale, zero };
  }
  const [below, above] = [random.pick([0, 1, 3]), random.pick([0, 1, 2])];
  const quantization = random.floats(kernels.RANGE_LENGTH).map((each, i) => Math.abs(each) * (i % 2 ? above : -below));
  const [low, high] = [Math.min(...quantization), Math.max(...quantization)];
  const scale = low === high ? 1 : fround(fround(high - low) / 255);
  return { quantization, isRange: 1, scale, zero: roundToEven(fround(-low / scale)) };
}

export function rangeCase(random) {
  const x = random.floats(random.size(random.pick([40, 5000]))).map((each) => each + random.pick([0, 0, 1]));
  if (random.chance(0.2)) x[random.int(0, x.length - 1)] = random.pick([NaN, -NaN, Infinity, -Infinity]);
  const extremes = (values) => [Math.min(0, ...values), Math.max(0, ...values)];
  return {
    kernel: kernels.range,
    scalars: { length: x.length },
    tensors: { x },
    resultLength: kernels.RANGE_LENGTH,
    read: extremes,
    expected: extremes(x),
    bound: [0, 0],
  };
}

export function quantizeCase(random) {
  const isSigned = random.flag();
  const { quantization, isRange, scale, zero } = randomQuantization(random, isSigned);
  const [low, high] = [random.pick([0, 100]), random.pick([255, 140])].map((each) => each - 128 * isSigned);
  const x = random.floats(random.size(random.pick([40, 5000])), 300 * scale);
  for (let i = 0; i < x.length; i += 3) x[i] = random.pick([(random.int(-200, 200) + 0.5) * scale, 1e30, -Infinity]);
  return {
    kernel: kernels.quantize,
    scalars: { length: x.length, isRange, low, high },
    tensors: { x, quantization },
    Result: isSigned ? Int8Array : Uint8Array,
    expected: Array.from(x, (each) => clamp(roundToEven(fround(each / scale)) + zero, low, high)),
    bound: new Uint8Array(x.length),
  };
}

function randomGeometry(random) {
  if (random.flag()) {
    const [width, outChannels, channels] = randomShape(random);
    const steps = {
      kernelHeight: 1,
      kernelWidth: 1,
      strideHeight: 1,
      strideWidth: 1,
      dilationHeight: 1,
      dilationWidth: 1,
    };
    return {
      ...steps,
      batch: 1,
      height: 1,
      outHeight: 1,
      width,
      outWidth: width,
      channels,
      outChannels,
      padTop: 0,
      padLeft: 0,
    };
  }
  return { ...randomWindow(random), channels: random.size(random.pick([4, 70])), outChannels: random.size(70) };
}

/** The case without its ending, and its sums. */
function integerSums(random) {
  const g = randomGeometry(random);
  const [depth, columns] = [g.kernelHeight * g.kernelWidth * g.channels, g.outChannels];
  const [isSigned, low] = [random.flag(), random.pick([0, -128])];
  const { quantization, isRange, scale, zero } = randomQuantization(random, isSigned);
  const x = randomBytes(random, g.batch * g.height * g.width * g.channels, -128 * isSigned, 255 - 128 * isSigned);
  const codes = randomGrid(random, depth, columns, (length) => randomBytes(random, length, low, low + 255));
  const zeros = random.flag() ? Array(columns).fill(low + 128) : [...randomBytes(random, columns, low, low + 255)];
  const scales = random.floats(columns, 3e-4 / scale / Math.sqrt(depth + 1));
  const centered = [];
  forEachIndex([columns, depth], (n, k) => centered.push(codes.at(k, n) - zeros[n]));
  const sums = [];
  forEachIndex([g.batch, g.outHeight, g.outWidth], (image, row, column) => {
    const window = [];
    forEachIndex([g.kernelHeight, g.kernelWidth, g.channels], (i, j, channel) => {
      const top = row * g.strideHeight + i * g.dilationHeight - g.padTop;
      const left = column * g.strideWidth + j * g.dilationWidth - g.padLeft;
      const isInside = top >= 0 && top < g.height && left >= 0 && left < g.width;
      window.push(isInside ? x[((image * g.height + top) * g.width + left) * g.channels + channel] - zero : 0);
    });
    for (let n = 0; n < columns; n++) {
      let sum = 0;
      for (let k = 0; k < depth; k++) sum += window[k] * centered[n * depth + k];
      sums.push(sum * scale * scales[n]);
    }
  });
  const scalars = { ...g, isSigned, isRange, hasZeros: Number(kernels.hasIntegerZeros(zeros, low < 0)) };
  const weights = kernels.packIntegers({ depth, columns, codes, scales, zeros });
  return { scalars, tensors: { x, weights, quantization }, sums };
}

export function integerProductCase(random) {
  const { sums, ...rest } = integerSums(random);
  const given = { ...rest, kernel: kernels.integerProduct };
  return withEnding(random, given, sums, sums.map(Math.abs), rest.scalars.outChannels);
}

export function integerProductToBytesCase(random) {
  const { sums, scalars, tensors } = integerSums(random);
  const [hasBias, hasResidual, isResidualSigned] = [random.flag(), random.flag(), random.flag()];
  const [yFirst, residualFirst] = [random.pick([0, -128]), -128 * isResidualSigned];
  const [sumScale, residualScale, yScale] = [0, 1, 2].map(() => fround(0.02 + 0.05 * random.real()));
  const [sumLow, sumHigh, residualZero] = [-random.int(0, 255), random.int(0, 255), residualFirst + random.int(0, 255)];
  const [yZero, yLow, yHigh] = [random.int(0, 255), random.pick([0, 60]), random.pick([255, 200])].map(
    (each) => each + yFirst,
  );
  const bias = random.floats(hasBias ? scalars.outChannels : 0);
  const residual = randomBytes(random, hasResidual ? sums.length : 0, residualFirst, residualFirst + 255);
  // Each rounding is nudged both ways, and the result may lie anywhere between.
  const [least, most] = [-1e-3, 1e-3].map((nudge) =>
    sums.map((sum, i) => {
      let value = sum + (bias[i % scalars.outChannels] ?? 0);
      if (hasResidual) {
        value = sumScale * clamp(Math.round(value / sumScale + nudge), sumLow, sumHigh);
        value += residualScale * (residual[i] - residualZero);
      }
      return clamp(Math.round(value / yScale + nudge) + yZero, yLow, yHigh);
    }),
  );
  return {
    kernel: kernels.integerProductToBytes,
    scalars: {
      ...{ ...scalars, hasBias, hasResidual, sumScale, sumLow, sumHigh },
      ...{ residualScale, residualZero, isResidualSigned, yScale, yZero, yLow, yHigh },
    },
    tensors: { ...tensors, bias, residual },
    Result: yFirst < 0 ? Int8Array : Uint8Array,
    expected: least.map((each, i) => (each + most[i]) / 2),
    bound: least.map((each, i) => (most[i] - each) / 2),
  };
}
