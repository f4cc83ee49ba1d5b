import { norm, rotary, softmax } from "@rt/kernels/internal";
import { forEachIndex } from "./random.ts";

const sum = (values) => values.reduce((total, value) => total + value, 0);

export function softmaxOf(scores) {
  const largest = scores.reduce((a, b) => Math.max(a, b), -Infinity);
  const weights = scores.map((score) => Math.exp(score - largest));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

function mapRows(x, rows, columns, transform) {
  const result = Float64Array.from(x);
  for (let row = 0; row < rows; row++)
    result.set(transform(result.slice(row * columns, (row + 1) * columns)), row * columns);
  return result;
}

export function normCase(random) {
  const [rows, columns] = [random.size(20), random.size(random.pick([40, 700]))];
  const [isRms, hasScale, hasShift] = [random.flag(), random.flag(), random.flag()];
  const epsilon = random.pick([1e-5, 0.1]);
  // A mean far from 0 would ruin a variance taken from the sum of squares.
  const center = columns > 8 ? random.pick([0, 100]) : 0;
  const x = random.spoil(random.floats(rows * columns).map((value) => value + center));
  const [scale, shift] = [random.floats(hasScale * columns), random.floats(hasShift * columns)];
  const expected = mapRows(x, rows, columns, (row) => {
    const mean = isRms ? 0 : sum(row) / columns;
    const deviation = Math.sqrt(sum(row.map((value) => (value - mean) ** 2)) / columns + epsilon);
    return row.map((value, i) => ((value - mean) / deviation) * (scale[i] ?? 1) + (shift[i] ?? 0));
  });
  const scalars = { rows, columns, epsilon, isRms, hasScale, hasShift };
  return {
    kernel: norm,
    scalars,
    tensors: { x, scale, shift },
    expected,
    bound: expected.map(() => (center ? 1e-4 : 1e-5)),
  };
}

export function softmaxCase(random) {
  const [rows, columns] = [random.size(20), random.size(random.pick([40, 700]))];
  const [center, hidden] = [random.pick([0, -1000]), random.pick([0, 0.9])];
  const scores = random.floats(rows * columns, random.pick([1, 60]));
  const x = random.spoil(scores.map((value) => (random.chance(hidden) ? -Infinity : value + center)));
  const expected = mapRows(x, rows, columns, softmaxOf);
  // The rounding of x - max shows in small results.
  const bound = expected.map((value) => value && 1e-6 * value * (1 - Math.log(value) / 8) + 1e-37);
  return { kernel: softmax, scalars: { rows, columns }, tensors: { x }, expected, bound };
}

export function rotaryCase(random) {
  const sizes = [random.size(2), random.size(3), random.size(9), 2 * random.size(70)];
  const [batch, heads, rows, size] = sizes;
  const [x, cos, sin] = [false, true, true].map((broadcasts) => random.view(sizes, { contiguous: 1, broadcasts }));
  const isInterleaved = random.flag();
  random.spoil(x.data);
  const expected = [];
  forEachIndex(sizes, (b, h, row, d) => {
    const read = (view, at) => view.data[view.at(b, h, row, at)];
    const other = isInterleaved ? d ^ 1 : (d + size / 2) % size;
    expected.push(read(x, d) * read(cos, d) + (other > d ? -1 : 1) * read(x, other) * read(sin, d));
  });
  const axes = ["Batch", "Head", "Row"];
  const views = { ...x.scalars("x", ...axes), ...cos.scalars("cos", ...axes), ...sin.scalars("sin", ...axes) };
  return {
    kernel: rotary,
    scalars: { batch, heads, rows, size, isInterleaved, ...views },
    tensors: { x: x.data, cos: cos.data, sin: sin.data },
    expected,
    bound: expected.map(() => 3e-7),
  };
}
