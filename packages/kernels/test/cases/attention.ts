import { attention } from "@rt/kernels/internal";
import { forEachIndex } from "./random.ts";
import { softmaxOf } from "./rows.ts";

const AXES = ["Batch", "Head", "Row"];

function randomMask(random, sizes) {
  const mask = random.view(sizes, { broadcasts: true, contiguous: random.flag(), scale: 3 });
  const [share, hidden] = [random.pick([0, 0.3, 0.97, 1]), random.pick([-Infinity, -3.4e38])];
  mask.data = mask.data.map((value) => (random.chance(share) ? hidden : value));
  return mask;
}

export function attentionCase(random) {
  const most = random.pick([
    [3, 300, 140],
    [20, 100, 70],
    [150, 170, 24],
    [70, 40, 70],
    ...(random.chance(0.1) ? [[12, 9, 2100]] : []),
  ]);
  const [queries, keys, headSize] = most.map((size) => random.size(size));
  const valueSize = random.chance(0.5) ? headSize : random.size(most[2]);
  const [batch, keyHeads] = [random.size(2), random.int(1, 2)];
  const group = random.pick([1, 1, 2, 3]);
  const heads = keyHeads * group;
  const q = random.view([batch, heads, queries, headSize], { contiguous: 1, scale: random.pick([1, 10]) });
  const k = random.view([batch, keyHeads, keys, headSize], { contiguous: 1 });
  const v = random.view([batch, keyHeads, keys, valueSize], { contiguous: 1 });
  const y = random.view([batch, heads, queries, valueSize], { contiguous: 1 });
  const [hasMask, isCausal, zeroesMaskedRows] = [random.flag(), random.flag(), random.flag()];
  const mask = randomMask(random, [batch, heads, queries, hasMask ? keys : 0]);
  const causalOffset = random.pick([0, keys - queries, random.int(-5, 5)]);
  const scale = Math.fround(1 / Math.sqrt(headSize + 1));
  random.spoil(random.pick([q, k, mask]).data);

  // What lies between the rows of y must stay as it was.
  const before = y.data.subarray(y.offset);
  const expected = Float64Array.from(before);
  const bound = new Float64Array(before.length);
  forEachIndex([batch, heads, queries], (b, h, i) => {
    const keyHead = Math.floor(h / group);
    const [query, key, value, masks] = [q.at(b, h, i), k.at(b, keyHead), v.at(b, keyHead), mask.at(b, h, i)];
    const scores = Float64Array.from({ length: keys }, (_, j) => {
      if (isCausal && j > i + causalOffset) return -Infinity;
      let dot = 0;
      for (let d = 0; d < headSize; d++) dot += q.data[query + d] * k.data[key + j * k.strides[2] + d];
      return Math.fround(dot * scale + (hasMask ? mask.data[masks + j * mask.strides[3]] : 0));
    });
    const weights = zeroesMaskedRows && scores.every((score) => score === -Infinity) ? [] : softmaxOf(scores);
    for (let d = 0, to = y.at(b, h, i) - y.offset; d < valueSize; d++, to++) {
      expected[to] = 0;
      for (let j = 0; j < weights.length; j++) expected[to] += weights[j] * v.data[value + j * v.strides[2] + d];
      bound[to] = 1e-5;
    }
  });
  return {
    kernel: attention,
    scalars: {
      ...{ batch, heads, keyHeads, queries, keys, headSize, valueSize },
      ...{ scale, hasMask, isCausal, causalOffset, zeroesMaskedRows },
      ...{ ...q.scalars("q", ...AXES), ...k.scalars("k", ...AXES), ...v.scalars("v", ...AXES) },
      ...mask.scalars("mask", ...AXES, "Column"),
      ...{ yBatchStride: y.strides[0], yHeadStride: y.strides[1], yRowStride: y.strides[2] },
    },
    tensors: { q: q.data, k: k.data, v: v.data, mask: mask.data, y: before },
    expected,
    bound,
  };
}
