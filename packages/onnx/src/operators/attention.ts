// Attention and rotary embeddings, spelled as an exporter would, for the fusions to find.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { dtypeOf } from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import {
  allOf,
  checkedNaturals,
  chunksOf,
  divided,
  leading,
  ranked,
  repeatEach,
  resizedAxis,
  shaped,
  sumOf,
  swapLastAxes,
} from "./operands.ts";

/** From [batch, tokens, heads * width] to [batch, heads, tokens, width]. */
export function splitHeads(x: Value, heads: Size, name: string): Value {
  const [batch, tokens, all] = ranked(x, 3, name).shape;
  return ops.moveAxis(ops.reshape(x, [batch, tokens, heads, divided(x.graph, all, heads)]), 2, 1);
}

export function joinHeads(x: Value): Value {
  const [batch, heads, tokens, width] = x.shape;
  return ops.reshape(ops.moveAxis(x, 1, 2), [batch, tokens, size.mul(heads, width)]);
}

/** 0 where a key may be seen, and `otherwise` elsewhere. */
export const maskOf = (isSeen: Value, dtype: ops.DType, otherwise: number = -Infinity): Value =>
  ops.select(isSeen, ops.scalar(isSeen.graph, dtype, 0), otherwise);

export interface AttentionOptions {
  /** The default, also for 0, is one over the root of a head's width. */
  readonly scale?: number;
  readonly softcap?: number;
  /** These are added to the scores, and broadcast to [batch, heads, queries, keys]. */
  readonly biases?: readonly (Value | undefined)[];
  /** In place of a softmax along the last axis. */
  weigh?(scores: Value): Value;
}

export interface Attended {
  readonly result: Value;
  /** The scores when scaled, when capped, with the bias, and as weights. */
  readonly stages: readonly Value[];
  readonly bias: Value | undefined;
}

/** Of tensors [batch, heads, tokens, width], where the keys and values may have fewer heads. Half precision becomes f32. */
export function attend(
  query: Value,
  key: Value,
  value: Value,
  { scale, softcap, biases = [], weigh }: AttentionOptions,
): Attended {
  const { graph } = query;
  const [batch, heads, , width] = ranked(query, 4, "query").shape;
  shaped(key, [batch, undefined, undefined, width], "key");
  shaped(value, [batch, key.shape[1], key.shape[2], undefined], "value");
  const [keys, values] = [key, value].map((x) => repeatEach(ops.widen(x), 1, divided(graph, heads, key.shape[1])));
  const products = ops.matmul(ops.widen(query), swapLastAxes(keys));
  const scaled = ops.mul(products, scale || ops.div(1, ops.math("sqrt", ops.scalar(graph, products.dtype, width))));
  const capped = softcap ? ops.mul(ops.math("tanh", ops.div(scaled, softcap)), softcap) : scaled;
  const given = biases.flatMap((each) => (each ? ops.cast(each, capped.dtype) : []));
  const bias = given.length > 0 ? sumOf(given) : undefined;
  const biased = bias ? ops.add(capped, ops.broadcastTo(bias, capped.shape)) : capped;
  const weights = weigh?.(biased) ?? ops.softmax(biased, -1);
  return {
    result: ops.matmul(weights, ops.cast(values, weights.dtype)),
    stages: [scaled, capped, biased, weights],
    bias,
  };
}

/** Which keys lie from `left` before each query to `right` after it, where -1 is no bound. `offset` is the first query's place. */
export function windowOfKeys(
  query: Value,
  key: Value,
  offset: ops.Operand,
  left: number,
  right: number,
): Value | undefined {
  const { graph } = query;
  const ahead = ops.sub(ops.iota(graph, key.shape[2]), ops.add(ops.iota(graph, query.shape[2], 0, 2), offset));
  const bounds = [
    ...(left >= 0 ? [ops.lessOrEqual(-left, ahead)] : []),
    ...(right >= 0 ? [ops.lessOrEqual(ahead, right)] : []),
  ];
  return bounds.length > 0 ? allOf(bounds) : undefined;
}

export const appended = (past: Value | undefined, x: Value): Value => (past ? ops.concat([past, x], 2) : x);

function attention(node: OnnxNode): Value[] {
  const { dtype, rank } = node.input(0);
  const [query, newKey, newValue] = ["Q", "K", "V"].map((name, index) =>
    rank === 3
      ? splitHeads(node.input(index), node.int(index ? "kv_num_heads" : "q_num_heads"), name)
      : ranked(node.input(index), 4, name),
  );
  const [key, value] = [appended(node.optional(4), newKey), appended(node.optional(5), newValue)];
  const [queries, keys] = [query.shape[2], key.shape[2]];
  const lengths = node.optional(6) && leading(shaped(node.input(6), [query.shape[0]], "nonpad_kv_seqlen"), 4);
  if (lengths)
    ops.failIf(
      ops.or(ops.less(lengths, 0), ops.less(keys, lengths)),
      "OUT_OF_RANGE",
      "a length in nonpad_kv_seqlen is out of range",
    );
  const offset = node.optional(4)?.shape[2] ?? (lengths ? ops.sub(lengths, queries) : 0);
  const [left, right] = [
    node.int("left_window_size", -1),
    node.flag("is_causal") ? 0 : node.int("right_window_size", -1),
  ];
  const rules = [
    windowOfKeys(query, key, offset, left, right),
    lengths && ops.less(ops.iota(node.graph, keys), lengths),
  ];
  const scoreType = ops.widen(query).dtype;
  let mask = node.optional(3);
  if (mask?.rank) {
    // A shorter mask hides the keys past its end.
    ops.check(node.graph, size.atMost(mask.shape[mask.rank - 1], keys), "its attn_mask is longer than its keys");
    mask = resizedAxis(mask, mask.rank - 1, keys, mask.dtype === "i1" ? 0 : -Infinity);
  }
  const isPrecise = node.has("softmax_precision") && dtypeOf(node.int("softmax_precision")) === "f64";
  const { result, stages, bias } = attend(query, key, value, {
    scale: node.float("scale", 0),
    softcap: Math.max(node.float("softcap", 0), 0),
    biases: [mask, ...rules].map((each) => (each?.dtype === "i1" ? maskOf(each, scoreType) : each)),
    weigh: (scores) => ops.cast(ops.softmax(ops.cast(scores, isPrecise ? "f64" : scoreType), -1), scoreType),
  });
  // A query that sees no key gives zeros.
  const isBlind =
    bias && (mask || lengths || left >= 0) && ops.equal(ops.reduce("max", ops.withRank(bias, 4), [3]), -Infinity);
  const guarded = (x: Value): Value => (isBlind ? ops.select(isBlind, 0, x) : x);
  const stage = [...stages.slice(0, 3), guarded(stages[3])][node.int("qk_matmul_output_mode", 0)];
  if (!stage) throw ops.invalid("its qk_matmul_output_mode must be from 0 to 3");
  return [
    ops.cast(rank === 3 ? joinHeads(guarded(result)) : guarded(result), dtype),
    key,
    value,
    ops.cast(stage, dtype),
  ];
}

/** Rotates the front of each head of x [batch, heads, tokens, width], by tables [batch, tokens, angles]. */
export function rotate(x: Value, cosines: Value, sines: Value, isInterleaved: boolean): Value {
  const [wide, half] = [ops.widen(x), cosines.shape[2]];
  const [width, turned] = [x.shape[3], size.mul(half, 2)];
  ops.check(x.graph, size.atMost(turned, width), "it rotates more elements than a head has");
  const front = ops.sliceAxis(wide, 3, 0, turned);
  const [first, second] = chunksOf(
    isInterleaved ? ops.reshape(front, [...x.shape.slice(0, 3), half, 2]) : front,
    -1,
    2,
  );
  const crossed = ops.reshape(ops.concat([ops.neg(second), first], -1), front.shape);
  const [cos, sin] = [cosines, sines].map((given) => {
    const table = ops.cast(given, wide.dtype);
    return ops.broadcastTo(
      ops.unsqueeze(isInterleaved ? repeatEach(table, 2, 2) : ops.concat([table, table], 2), 1),
      front.shape,
    );
  });
  const rotated = ops.add(ops.mul(front, cos), ops.mul(crossed, sin));
  return ops.cast(
    ops.concat([rotated, ops.sliceAxis(wide, 3, turned, size.max(size.sub(width, turned), 0))], 3),
    x.dtype,
  );
}

/** The rows of the caches of cosines and sines for positions [batch, tokens]. */
export function anglesAt(positions: Value, cosines: Value, sines: Value): [cosines: Value, sines: Value] {
  shaped(sines, ranked(cosines, 2, "cos_cache").shape, "sin_cache");
  const rows = checkedNaturals(positions, cosines.shape[0], "cos_cache");
  return [ops.take(cosines, 0, rows), ops.take(sines, 0, rows)];
}

/** For either domain's RotaryEmbedding. */
export function rotaryEmbedding(node: OnnxNode, heads: Size, tables: readonly [cosines: Value, sines: Value]): Value {
  const given = node.input(0);
  const x = given.rank === 3 ? splitHeads(given, heads, "input") : ranked(given, 4, "input");
  const half = divided(node.graph, node.int("rotary_embedding_dim", 0) || x.shape[3], 2);
  const [cosines, sines] = tables.map((table) => shaped(table, [undefined, x.shape[2], half], "cache"));
  const rotated = rotate(x, cosines, sines, node.flag("interleaved"));
  return given.rank === 3 ? joinHeads(rotated) : rotated;
}

export const ATTENTION: Operators = {
  Attention: operator(
    "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision",
    attention,
  ),
  RotaryEmbedding: operator("interleaved num_heads rotary_embedding_dim", (node) => {
    const [, cosines, sines] = node.tensors(3);
    const positions = node.optional(3) && ranked(node.input(3), 2, "position_ids");
    return rotaryEmbedding(
      node,
      node.int("num_heads", 0),
      positions ? anglesAt(positions, cosines, sines) : [cosines, sines],
    );
  }),
};
