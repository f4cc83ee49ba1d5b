// Causal attention with rotary embeddings and a paged cache: on rt's CPU kernels, or in plain operations.
import { cacheWrite, PAGE_TOKENS, pagedAttention, SEQUENCE_HEAD } from "@rt/kernels/internal";
import { checkEqual } from "./build/checks.ts";
import { add, and, cast, div, greater, lessOrEqual, mul, rem, select, sub } from "./build/elementwise.ts";
import { gather, scatterRows, take } from "./build/indexing.ts";
import { concat, reshape, sliceAxis, transpose } from "./build/layout.ts";
import { matmul, softmax } from "./build/reductions.ts";
import { full, iota } from "./build/sources.ts";
import { callKernel, viewScalars } from "./fuse/call.ts";
import { denseView, isContiguous, strideOf, viewOf } from "./fuse/views.ts";
import type { Value } from "./graph.ts";
import type { Size } from "./sizes/formula.ts";
import * as size from "./sizes/index.ts";

/** All but `sequences` are f32. The description of the kernels says what `rotation` and `sequences` hold. */
export interface PagedOperands {
  /** [rows, heads, headSize] */
  readonly q: Value;
  /** [rows, keyHeads, headSize] */
  readonly k: Value;
  readonly v: Value;
  readonly rotation: Value;
  readonly sequences: Value;
  /** [pages, PAGE_TOKENS * 2 * keyHeads * headSize]. Each of the two forms has its own layout of a page. */
  readonly cache: Value;
  /** How many of the latest keys a query sees, or 0 for all. */
  readonly window: number;
}

export interface PagedResults {
  /** [rows, heads * headSize] */
  readonly attended: Value;
  /** With the new keys and values. */
  readonly cache: Value;
}

function rowsOf<Name extends string>(name: Name, x: Value): [Value, ReturnType<typeof viewScalars<Name, "Row">>] {
  const matrix = reshape(x, [x.shape[0], size.product(x.shape.slice(1))]);
  const found = viewOf(matrix);
  const { base, offset, axes } =
    isContiguous(found.axes[1]) && strideOf(found.axes[0]) !== undefined ? found : denseView(matrix);
  return [base, viewScalars(name, offset, { Row: strideOf(axes[0]) })];
}

/** Sequences may have any numbers of new tokens. */
export function attendOnKernels(operands: PagedOperands): PagedResults {
  const { rotation, sequences, window } = operands;
  const [[rows, heads, headSize], keyHeads] = [operands.q.shape, operands.k.shape[1]];
  const [sequenceCount, tableWidth] = [sequences.shape[0], size.sub(sequences.shape[1], SEQUENCE_HEAD)];
  const paged = { rows, keyHeads, headSize, pages: operands.cache.shape[0], sequenceCount, tableWidth };
  const [[q, qView], [k, kView], [v, vView]] = [
    rowsOf("q", operands.q),
    rowsOf("k", operands.k),
    rowsOf("v", operands.v),
  ];
  const cache = callKernel(cacheWrite, {
    tensors: { k, v, rotation, sequences },
    scalars: { ...paged, ...kView, ...vView },
    into: operands.cache,
    shape: operands.cache.shape,
    work: [2, ...operands.k.shape],
  });
  const attended = callKernel(pagedAttention, {
    tensors: { q, rotation, sequences, cache },
    scalars: { ...paged, ...qView, heads, window, scale: (headSize as number) ** -0.5 },
    shape: [rows, size.mul(heads, headSize)],
    work: [...operands.q.shape, sequences.shape[1], 2 * PAGE_TOKENS],
  });
  return { attended, cache };
}

function rotate(x: Value, rotation: Value): Value {
  const half = (x.shape[2] as number) / 2;
  const [[a, b], [cos, sin]] = [x, reshape(rotation, [x.shape[0], 1, 2 * half])].map((whole) =>
    [0, half].map((start) => sliceAxis(whole, 2, start, half)),
  );
  return concat([sub(mul(a, cos), mul(b, sin)), add(mul(b, cos), mul(a, sin))], 2);
}

/** Each sequence has `count` new tokens. Nothing checks the tables, whose every entry must be a page of the cache. */
export function attendPlainly(operands: PagedOperands, count: Size): PagedResults {
  const { graph } = operands.q;
  const [rows, heads, headSize] = operands.q.shape as [Size, number, number];
  const keyHeads = operands.k.shape[1] as number;
  const [group, width] = [heads / keyHeads, keyHeads * headSize];
  const sequences = cast(operands.sequences, "i64");
  const batch = sequences.shape[0];
  const keys = size.mul(size.max(size.sub(sequences.shape[1], SEQUENCE_HEAD), 1), PAGE_TOKENS);
  checkEqual(graph, rows, size.mul(batch, count), "the numbers of rows and of new tokens");

  const slotsOf = (positions: Value): Value => {
    const columns = add(div(positions, PAGE_TOKENS), SEQUENCE_HEAD);
    const pages = gather(sequences, [0, columns], [batch, positions.shape[1]]);
    return add(mul(pages, PAGE_TOKENS), rem(positions, PAGE_TOKENS));
  };
  const starts = sliceAxis(sequences, 1, 0, 1);
  const [positions, places] = [add(starts, iota(graph, count, 1, 2)), iota(graph, keys, 1, 2)];
  const entries = [rotate(operands.k, operands.rotation), operands.v].map((x) => reshape(x, [rows, width]));
  const slots = scatterRows(
    reshape(operands.cache, [size.mul(operands.cache.shape[0], PAGE_TOKENS), 2 * width]),
    reshape(slotsOf(positions), [rows]),
    concat(entries, 1),
  );

  // A slot past a sequence's end may hold a NaN, which a weight of 0 would not hide. Its first one stands in.
  const isWritten = lessOrEqual(places, add(starts, size.sub(count, 1)));
  const stored = take(slots, 0, slotsOf(select(isWritten, places, 0)));
  const [k, v] = [0, width].map((start) =>
    reshape(sliceAxis(stored, 2, start, width), [batch, keys, keyHeads, headSize]),
  );
  const turned = mul(rotate(operands.q, operands.rotation), headSize ** -0.5);
  const q = transpose(reshape(turned, [batch, count, keyHeads, group, headSize]), [0, 2, 3, 1, 4]);
  const shared = (x: Value): Value => reshape(x, x.shape.toSpliced(2, 0, 1));
  const scores = matmul(q, shared(transpose(k, [0, 2, 3, 1])));

  const [own, key] = [reshape(positions, [batch, 1, 1, count, 1]), iota(graph, keys, 4, 5)];
  const isEarlier = lessOrEqual(key, own);
  const isSeen = operands.window > 0 ? and(isEarlier, greater(key, sub(own, operands.window))) : isEarlier;
  const mask = select(isSeen, full(graph, "f32", [], 0), -Infinity);
  const sums = matmul(softmax(add(scores, mask), -1), shared(transpose(v, [0, 2, 1, 3])));
  return {
    attended: reshape(transpose(sums, [0, 3, 1, 2, 4]), [rows, heads * headSize]),
    cache: reshape(slots, operands.cache.shape),
  };
}
