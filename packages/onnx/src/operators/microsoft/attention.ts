// onnxruntime's own forms of attention. They follow what its CPU kernels do.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { unsupported } from "../../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../../operator.ts";
import {
  anglesAt,
  appended,
  attend,
  joinHeads,
  maskOf,
  rotaryEmbedding,
  rotate,
  splitHeads,
  windowOfKeys,
} from "../attention.ts";
import { splitAxis } from "../layout.ts";
import {
  allOf,
  checkedNaturals,
  checkLeastRank,
  chunksOf,
  divided,
  flattened,
  leading,
  ranked,
  resizedAxis,
  shaped,
  sliceAt,
} from "../operands.ts";

/** Refuses a node that sets any of some flags, or has any of some inputs. */
export function refuseAny(
  node: OnnxNode,
  flags: readonly string[],
  inputs: Readonly<Record<number, string>> = {},
): void {
  const flag = flags.find((name) => node.flag(name));
  if (flag) throw unsupported(`${flag}=${node.int(flag)}`);
  const input = Object.entries(inputs).find(([index]) => node.inputs[Number(index)]);
  if (input) throw unsupported(`the input ${input[1]}`);
}

/** Which keys are no padding. A vector has each sample's length, and may then have each sample's start. */
function unpaddedKeys(mask: Value, batch: Size, keys: Size): Value {
  if (mask.rank === 2 || mask.rank === 3) {
    return ops.reshape(ops.less(0, mask), [
      mask.shape[0],
      1,
      mask.rank === 3 ? mask.shape[1] : 1,
      mask.shape[mask.rank - 1],
    ]);
  }
  if (mask.rank !== 1) throw unsupported(`a mask of rank ${mask.rank}`);
  const [length] = mask.shape;
  ops.check(
    mask.graph,
    size.or(size.equal(length, batch), size.equal(length, size.mul(batch, 2))),
    "its mask must have one or two numbers for each sample",
  );
  const bounds = size.same(length, batch) ? [mask] : chunksOf(resizedAxis(mask, 0, size.mul(batch, 2)), 0, 2);
  const [ends, starts] = bounds.map((each) => leading(ops.cast(each, "i64"), 4));
  const places = ops.iota(mask.graph, keys);
  return starts ? ops.and(ops.less(places, ends), ops.lessOrEqual(starts, places)) : ops.less(places, ends);
}

/** Gives [batch, tokens, hidden]. */
function attendWithMask(
  node: OnnxNode,
  [query, key, value]: readonly Value[],
  past: Size,
  mask: Value | undefined,
  bias: Value | undefined,
): Value {
  const padding =
    mask && maskOf(unpaddedKeys(mask, query.shape[0], key.shape[2]), "f32", node.float("mask_filter_value", -10000));
  // One query sees every key, even where there is no past to place it.
  const offset = size.select(size.equal(query.shape[2], 1), key.shape[2], past);
  const order = node.flag("unidirectional")
    ? maskOf(windowOfKeys(query, key, offset, -1, 0) as Value, "f32")
    : undefined;
  const { result } = attend(query, key, value, { scale: node.float("scale", 0), biases: [padding, order, bias] });
  return ops.cast(joinHeads(result), node.input(0).dtype);
}

function attention(node: OnnxNode): Value[] {
  refuseAny(node, ["do_rotary", "past_present_share_buffer"]);
  const product = ops.matmul(ranked(node.input(0), 3, "input"), ranked(node.input(1), 2, "weights"));
  const all = node.optional(2) ? ops.add(product, shaped(node.input(2), [product.shape[2]], "bias")) : product;
  const parts = node.has("qkv_hidden_sizes") ? splitAxis(all, 2, node.ints("qkv_hidden_sizes")) : chunksOf(all, 2, 3);
  if (parts.length !== 3) throw ops.invalid("its qkv_hidden_sizes must have three sizes");
  const [query, ...fresh] = parts.map((part) => splitHeads(part, node.int("num_heads"), "input"));
  const past = node.optional(4) && shaped(node.input(4), [2, undefined, undefined, undefined, undefined], "past");
  const present = fresh.map((x, index) => appended(past && sliceAt(past, 0, index), x));
  const result = attendWithMask(node, [query, ...present], past?.shape[3] ?? 0, node.optional(3), node.optional(5));
  return node.wants(1)
    ? [
        result,
        ops.concat(
          present.map((x) => ops.unsqueeze(x, 0)),
          0,
        ),
      ]
    : [result];
}

function multiHeadAttention(node: OnnxNode): Value[] {
  refuseAny(node, [], { 8: "past_sequence_length", 9: "cache_indirection" });
  const heads = node.int("num_heads");
  const given = [0, 1, 2].flatMap((index) => node.optional(index) ?? []);
  // A tensor of rank 5 is [batch, tokens, heads, parts, width].
  const parts = given.flatMap((x) => {
    if (x.rank !== 5) return x;
    return chunksOf(x, 3, 4 - given.length).map((part) =>
      ops.reshape(part, [x.shape[0], x.shape[1], size.mul(x.shape[2], x.shape[4])]),
    );
  });
  if (parts.length !== 3) throw ops.invalid("it needs a query, a key and a value");
  const widths = parts.map((x) => (x.rank === 4 ? size.mul(x.shape[1], x.shape[3]) : ranked(x, 3, "input").shape[2]));
  const biases = node.optional(3) && splitAxis(ranked(node.input(3), 1, "bias"), 0, widths);
  // Keys and values that already have their heads apart have their bias too.
  const [query, ...fresh] = parts.map((x, index) =>
    x.rank === 4 ? x : splitHeads(biases ? ops.add(x, biases[index]) : x, heads, "input"),
  );
  const present = fresh.map((x, index) => appended(node.optional(6 + index), x));
  return [
    attendWithMask(node, [query, ...present], node.optional(6)?.shape[2] ?? 0, node.optional(4), node.optional(5)),
    ...present,
  ];
}

/** A softmax with one more score, whose weight goes nowhere. */
function softmaxWithSink(scores: Value, sink: ops.Operand): Value {
  const top = ops.max(ops.reduce("max", scores, [3]), sink);
  const powers = ops.math("exp", ops.sub(scores, top));
  return ops.div(powers, ops.add(ops.reduce("add", powers, [3]), ops.math("exp", ops.sub(sink, top))));
}

/** A cache of `room` tokens: the first `pasts` of each sample's old ones, the new ones, and zeros. It is copied once. */
function withNewTokens(past: Value, fresh: Value, pasts: Value, room: Size): Value {
  const { graph, dtype } = fresh;
  const [batch, heads, tokens, width] = fresh.shape;
  const kept = ops.select(ops.less(ops.iota(graph, past.shape[2], 0, 2), leading(pasts, 4)), past, 0);
  const zeros = ops.full(graph, dtype, fresh.shape.with(2, size.max(size.sub(room, past.shape[2]), 0)), 0);
  const cache = ops.reshape(ops.concat([kept, zeros], 2), [size.product([batch, heads, room]), width]);
  const starts = ops.mul(ops.reshape(ops.iota(graph, size.mul(batch, heads)), [batch, heads, 1]), room);
  const places = ops.clamp(ops.add(leading(pasts, 3), ops.iota(graph, tokens)), 0, size.sub(room, 1));
  const rows = flattened(ops.add(starts, places));
  return ops.reshape(
    ops.scatterRows(cache, rows, ops.reshape(fresh, [rows.shape[0], width])),
    fresh.shape.with(2, room),
  );
}

/** Each sample has a length of its own, at which its new keys and values go into a cache that may be longer. */
function groupQueryAttention(node: OnnxNode): Value[] {
  refuseAny(node, ["qk_output", "sliding_window_cache"], {
    12: "k_scale",
    13: "v_scale",
    14: "q_norm_weight",
    15: "k_norm_weight",
    16: "query_seqlens",
  });
  for (const name of ["k_quant_type", "v_quant_type"]) node.choice(name, ["NONE"]);
  const { graph } = node;
  const counts = ["num_heads", "kv_num_heads", "kv_num_heads"].map((name) => node.int(name));
  const parts = node.optional(1)
    ? counts.map((heads, index) => splitHeads(node.input(index), heads, "input"))
    : splitAxis(splitHeads(node.input(0), size.sum(counts), "query"), 1, counts);
  const [batch, , tokens] = parts[0].shape;
  const total = ops.checkedSize(graph, ops.sizeOf(node.input(6), '"total_sequence_length"'), "total_sequence_length");
  const room = size.max(total, node.optional(3) ? ranked(node.input(3), 4, "past_key").shape[2] : 0);
  const lengths = ops.add(checkedNaturals(ops.reshape(node.input(5), [batch]), room, "the cache"), 1);
  const pasts = ops.mul(ops.sub(lengths, tokens), size.not(size.equal(tokens, total)));
  ops.failIf(
    ops.or(ops.less(pasts, 0), ops.less(node.optional(3)?.shape[2] ?? 0, pasts)),
    "OUT_OF_RANGE",
    "seqlens_k does not fit the past and the new tokens",
  );

  if (node.flag("do_rotary")) {
    const counted = ops.add(ops.unsqueeze(pasts, 1), ops.iota(graph, tokens));
    const stated = node.optional(9) && shaped(node.input(9), [batch, tokens], "position_ids");
    const tables = anglesAt(stated ?? counted, node.input(7), node.input(8));
    for (const index of [0, 1]) parts[index] = rotate(parts[index], ...tables, node.flag("rotary_interleaved"));
  }
  const [query, ...fresh] = parts;
  const places = ops.iota(graph, room);
  const [key, value] = fresh.map((x, index) => {
    const past = shaped(
      node.optional(3 + index) ?? ops.sliceAxis(x, 2, 0, 0),
      [batch, x.shape[1], undefined, x.shape[3]],
      "past",
    );
    return withNewTokens(past, x, pasts, room);
  });
  const window = node.int("local_window_size", -1);
  const near = windowOfKeys(
    query,
    key,
    leading(pasts, 4),
    window > 0 ? window - 1 : -1,
    node.flag("causal", true) ? 0 : -1,
  );
  const isSeen = allOf([ops.less(places, leading(lengths, 4)), ...(near ? [near] : [])]);
  const sink = node.optional(11)
    ? ops.alongAxis(ops.cast(shaped(node.input(11), [counts[0]], "head_sink"), "f32"), 1, 4)
    : 0;
  const { result } = attend(query, key, value, {
    scale: node.float("scale", 0),
    softcap: node.float("softcap", 0),
    // A padding token may see no key, and must not give NaN.
    biases: [
      maskOf(isSeen, "f32", -1e30),
      node.optional(10) &&
        resizedAxis(shaped(node.input(10), [undefined, undefined, tokens, total], "attention_bias"), 3, room),
    ],
    weigh: sink || node.int("smooth_softmax", 0) === 1 ? (scores) => softmaxWithSink(scores, sink) : undefined,
  });
  return [ops.cast(joinHeads(result), query.dtype), key, value];
}

function rotary(node: OnnxNode): Value {
  refuseAny(node, ["is_packed_batching"]);
  if (node.float("scale", 1) !== 1) throw unsupported("RotaryEmbedding with a scale");
  const [x, given, cosines, sines] = node.tensors(4);
  const tokens = checkLeastRank(x, 3, "input").shape[x.rank - 2];
  // One number is the position of the first token.
  const positions = given.rank < 2 ? ops.add(ops.reshape(given, [1, 1]), ops.iota(node.graph, tokens)) : given;
  const tables = anglesAt(positions, cosines, sines);
  const heads =
    x.rank === 3 ? node.int("num_heads", 0) || divided(node.graph, x.shape[2], size.mul(cosines.shape[1], 2)) : 0;
  return rotaryEmbedding(node, heads, tables);
}

export const ATTENTION: Operators = {
  Attention: operator(
    "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
    attention,
  ),
  GroupQueryAttention: operator(
    "causal do_rotary k_quant_type kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale sliding_window_cache smooth_softmax softcap v_quant_type",
    groupQueryAttention,
  ),
  MultiHeadAttention: operator("mask_filter_value num_heads scale unidirectional", multiHeadAttention),
  RotaryEmbedding: operator("interleaved is_packed_batching num_heads rotary_embedding_dim scale", rotary),
};
