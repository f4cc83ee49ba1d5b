import { cacheWrite, PAGE_TOKENS, pagedAttention } from "@rt/kernels/internal";
import { forEachIndex } from "./random.ts";
import { softmaxOf } from "./rows.ts";

/** Sequences on shuffled pages, in a cache whose other slots hold NaN. */
function randomCache(random) {
  const [keyHeads, headSize] = [random.int(1, 3), random.pick([2, 16, 64, 80, 2 * random.int(1, 70)])];
  const spans = Array.from({ length: random.size(4) }, () => [random.size(150), random.size(random.pick([1, 40]))]);
  const tableWidth = Math.ceil(Math.max(0, ...spans.map(([start, count]) => start + count)) / PAGE_TOKENS);
  const pages = spans.length * tableWidth + 1;
  const order = Array.from({ length: pages }, (_, page) => [random.real(), page]).sort(([a], [b]) => a - b);
  const tables = spans.map(() => order.splice(0, tableWidth).map(([, page]) => page));
  const tokens = spans.flatMap(([start, count], index) =>
    Array.from({ length: count }, (_, i) => ({ position: start + i, table: tables[index] })),
  );
  const base = (table, position, head) =>
    (table[Math.floor(position / PAGE_TOKENS)] * keyHeads + head) * 2 * PAGE_TOKENS * headSize;
  const keyAt = (table, position, head, d) => base(table, position, head) + d * PAGE_TOKENS + (position % PAGE_TOKENS);
  const valueAt = (table, position, head, d) =>
    base(table, position, head) + (PAGE_TOKENS + (position % PAGE_TOKENS)) * headSize + d;
  const cache = new Float32Array(pages * keyHeads * 2 * PAGE_TOKENS * headSize).fill(NaN);
  spans.forEach(([start, count], index) =>
    forEachIndex([start + count, keyHeads, headSize], (...at) => {
      cache[keyAt(tables[index], ...at)] = 2 * random.real() - 1;
      cache[valueAt(tables[index], ...at)] = 2 * random.real() - 1;
    }),
  );
  const rotation = random.floats(tokens.length * headSize);
  const rotated = (x, row, head, d) => {
    const [half, from] = [headSize / 2, x.at(row) + head * headSize];
    const [cos, sin] = [0, half].map((offset) => rotation[row * headSize + offset + (d % half)]);
    return x.data[from + d] * cos + (d < half ? -x.data[from + d + half] : x.data[from + d - half]) * sin;
  };
  return {
    ...{ tokens, cache, keyAt, valueAt, rotated },
    scalars: { rows: tokens.length, keyHeads, headSize, pages, sequenceCount: spans.length, tableWidth },
    tensors: { rotation, sequences: Int32Array.from(spans.flatMap((span, index) => [...span, ...tables[index]])) },
  };
}

export function cacheWriteCase(random) {
  const { tokens, cache, keyAt, valueAt, rotated, scalars, tensors } = randomCache(random);
  const { rows, keyHeads, headSize } = scalars;
  const [k, v] = [0, 1].map(() => random.view([rows, keyHeads * headSize], { contiguous: 1 }));
  const [expected, bound] = [Float64Array.from(cache), new Float64Array(cache.length)];
  forEachIndex([rows, keyHeads, headSize], (row, head, d) => {
    const at = [tokens[row].table, tokens[row].position, head, d];
    expected[keyAt(...at)] = rotated(k, row, head, d);
    bound[keyAt(...at)] = 1e-6;
    expected[valueAt(...at)] = v.data[v.at(row) + head * headSize + d];
  });
  return {
    kernel: cacheWrite,
    scalars: { ...scalars, ...k.scalars("k", "Row"), ...v.scalars("v", "Row") },
    tensors: { ...tensors, k: k.data, v: v.data, y: cache },
    expected,
    bound,
  };
}

export function pagedAttentionCase(random) {
  const { tokens, cache, keyAt, valueAt, rotated, scalars, tensors } = randomCache(random);
  const { rows, keyHeads, headSize } = scalars;
  const [group, window] = [random.pick([1, 2, 3, 7]), random.pick([0, 0, 1, random.int(1, 100)])];
  const [heads, scale] = [keyHeads * group, Math.fround(1 / Math.sqrt(headSize))];
  const q = random.view([rows, heads * headSize], { contiguous: 1, scale: random.pick([1, 10]) });
  const expected = new Float64Array(rows * heads * headSize);
  forEachIndex([rows, heads], (row, head) => {
    const [{ table, position }, keyHead] = [tokens[row], Math.floor(head / group)];
    const query = Float64Array.from({ length: headSize }, (_, d) => rotated(q, row, head, d) * scale);
    const scores = new Float64Array(Math.min(position + 1, window || Infinity)).map((_, back) => {
      const first = keyAt(table, position - back, keyHead, 0);
      return query.reduce((sum, x, d) => sum + x * cache[first + d * PAGE_TOKENS], 0);
    });
    softmaxOf(scores).forEach((weight, back) => {
      const first = valueAt(table, position - back, keyHead, 0);
      for (let d = 0; d < headSize; d++) expected[(row * heads + head) * headSize + d] += weight * cache[first + d];
    });
  });
  return {
    kernel: pagedAttention,
    scalars: { ...scalars, ...q.scalars("q", "Row"), heads, window, scale },
    tensors: { ...tensors, q: q.data, cache },
    expected,
    bound: new Float64Array(expected.length).fill(1e-5),
  };
}
