// Layers that a caller runs piece by piece, passing their state back in.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { repeat } from "../values/flow.ts";
import { swish } from "./activations.ts";
import { joinHeads, splitHeads } from "./attention.ts";
import { perChannel } from "./normalization.ts";
import { checkedNaturals, divided, isWithin, ranked, repeatEach, shaped, sliceAt, swapLastAxes } from "./operands.ts";

function linearAttention(node: OnnxNode): (Value | undefined)[] {
  const { graph } = node;
  const {
    dtype,
    shape: [batch, tokens],
  } = ranked(node.input(0), 3, "query");
  const rule = node.choice("update_rule", ["gated_delta", "linear", "gated", "delta"]);
  const heads = node.int("v_num_heads", 0) || node.int("kv_num_heads");
  const operand = (index: number, name: string): Value =>
    ops.cast(shaped(node.input(index), [batch, tokens, undefined], name), "f32");
  const shared = (x: Value): Value => repeatEach(x, 1, divided(graph, heads, node.int("kv_num_heads")));
  const [query, key] = [
    shared(splitHeads(operand(0, "query"), node.int("q_num_heads"), "query")),
    shared(splitHeads(operand(1, "key"), node.int("kv_num_heads"), "key")),
  ];
  const value = splitHeads(operand(2, "value"), heads, "value");
  const [depth, width] = [
    ops.checkEqual(graph, query.shape[3], key.shape[3], "the widths of a query and a key"),
    value.shape[3],
  ];
  const decay = rule.startsWith("gated")
    ? ops.broadcastTo(splitHeads(operand(4, "decay"), heads, "decay"), key.shape)
    : undefined;
  const rate = rule.endsWith("delta")
    ? ops.broadcastTo(ops.unsqueeze(swapLastAxes(operand(5, "beta")), 3), value.shape)
    : undefined;
  const stateShape = [batch, heads, depth, width];
  const past = shaped(node.optional(3) ?? ops.full(graph, dtype, stateShape, 0), stateShape, "past_state");

  const { carried, collected } = repeat(graph, tokens, [ops.cast(past, "f32")], (token, [state]) => {
    const row = (x: Value): Value => ops.sliceAxis(x, 2, token, 1);
    const decayed = decay ? ops.mul(state, ops.math("exp", swapLastAxes(row(decay)))) : state;
    const update = rate ? ops.mul(row(rate), ops.sub(row(value), ops.matmul(row(key), decayed))) : row(value);
    const next = ops.add(decayed, ops.mul(swapLastAxes(row(key)), update));
    const queries = ops.reshape(sliceAt(query, 2, token), [batch, heads, divided(graph, query.shape[1], heads), depth]);
    const output = ops.reshape(ops.matmul(queries, next), [batch, query.shape[1], width]);
    return { carried: [next], collected: node.wants(2) ? [output, next] : [output] };
  });
  const scale = node.float("scale", 0) || ops.div(1, ops.math("sqrt", ops.scalar(graph, "f32", depth)));
  const states = collected[1] && ops.cast(ops.moveAxis(collected[1], 0, 1), past.dtype);
  return [
    ops.cast(ops.mul(joinHeads(ops.moveAxis(collected[0], 0, 2)), scale), dtype),
    ops.cast(carried[0], past.dtype),
    states,
  ];
}

function causalConv(node: OnnxNode): Value[] {
  const x = ranked(node.input(0), 3, "input");
  const [batch, , length] = x.shape;
  const weights = shaped(node.input(1), [x.shape[1], 1, undefined], "weight");
  const [channels, dilation] = [weights.shape[0], node.int("dilation", 1)];
  const history = ops.checkedSize(
    node.graph,
    size.mul(size.sub(weights.shape[2], 1), dilation),
    "the length of its state",
  );
  const stateShape = [batch, channels, history];
  const all = ops.concat(
    [shaped(node.optional(3) ?? ops.full(node.graph, x.dtype, stateShape, 0), stateShape, "past_state"), x],
    2,
  );
  const places = ops.add(ops.iota(node.graph, length, 0, 2), ops.mul(ops.iota(node.graph, weights.shape[2]), dilation));
  const sums = ops.squeeze(
    ops.reduce("add", ops.mul(ops.take(ops.widen(all), 2, places), ops.widen(weights)), [3]),
    [3],
  );
  const biased = node.optional(2) ? ops.add(sums, perChannel(node.input(2), sums)) : sums;
  const result = node.choice("activation", ["none", "silu", "swish"]) === "none" ? biased : swish(biased, 1);
  return [ops.cast(result, x.dtype), ops.sliceAxis(all, 2, length, history)];
}

/** Writes `update` into a cache along an axis, from a place for each of the batch on. What does not fit is left out. */
function writtenAt(cache: Value, update: Value, axis: number, starts: Value, wraps: boolean = false): Value {
  const { graph, rank } = cache;
  const [room, length] = [cache.shape[axis], update.shape[axis]];
  const since = ops.sub(ops.iota(graph, room, axis, rank), ops.alongAxis(starts, 0, rank));
  const sources = wraps ? ops.rem(ops.add(ops.rem(since, room), room), room) : since;
  const coordinates = ops
    .axesOf(rank)
    .map((each) => (each === axis ? ops.clamp(sources, 0, size.sub(length, 1)) : each));
  const written = (): Value[] => [
    ops.select(isWithin(sources, length), ops.gather(update, coordinates, cache.shape), cache),
  ];
  return ops.branch(graph, size.less(0, length), written, () => [cache])[0];
}

function tensorScatter(node: OnnxNode): Value {
  const cache = node.input(0);
  const axis = ops.checkAxis(node.int("axis", -2), cache.rank);
  if (axis === 0) throw ops.invalid("its axis must not be the first");
  const update = shaped(node.input(1), (cache.shape as (Size | undefined)[]).with(axis, undefined), "update");
  const spare = ops.checkedSize(
    node.graph,
    size.sub(cache.shape[axis], update.shape[axis]),
    "the room that its update leaves",
  );
  const starts = shaped(
    node.optional(2) ?? ops.full(node.graph, "i64", [cache.shape[0]], 0),
    [cache.shape[0]],
    "write_indices",
  );
  const wraps = node.choice("mode", ["linear", "circular"]) === "circular";
  return writtenAt(
    cache,
    update,
    axis,
    wraps ? starts : checkedNaturals(starts, size.add(spare, 1), "the places where its update fits"),
    wraps,
  );
}

export const STATEFUL_LAYERS: Operators = {
  CausalConvWithState: operator("activation dilation", causalConv),
  // chunk_size is a hint for speed.
  LinearAttention: operator("chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads", linearAttention),
  TensorScatter: operator("axis mode", tensorScatter),
};
