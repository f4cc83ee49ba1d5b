// What onnxruntime's optimizers fuse from standard operators.
import * as ops from "@rt/graph/internal";
import type { Size, Value } from "@rt/graph/internal";
import { type OnnxNode, type Operator, operator, type Operators } from "../../operator.ts";
import { activation, activationNamed, gelu, swish } from "../activations.ts";
import { conv, WINDOW_ATTRIBUTES } from "../convolutions.ts";
import { type Normalized, normalize, scaleAndShift } from "../normalization.ts";
import { checkedNaturals, ranked, shaped, sumOf, swapLastAxes } from "../operands.ts";
import { gemm, matmul } from "../products.ts";

const withBias = (x: Value, bias: Value | undefined): Value => scaleAndShift(x, undefined, bias);
const normalizeRows = (node: OnnxNode, x: Value, centers: boolean): Normalized =>
  normalize(x, [-1], node.float("epsilon", 1e-12), centers);

function skipNormalization(centers: boolean): Operator {
  return operator("epsilon", (node) => {
    const [x, skip, scale] = node.tensors(3);
    const sum = withBias(withBias(ops.widen(x), node.optional(centers ? 4 : 3)), skip);
    const { result, mean, deviation } = normalizeRows(node, sum, centers);
    const scaled = scaleAndShift(result, scale, centers ? node.optional(3) : undefined);
    return [ops.cast(scaled, x.dtype), centers ? mean : undefined, ops.div(1, deviation), ops.cast(sum, x.dtype)];
  });
}

function embedLayerNormalization(node: OnnxNode): Value[] {
  const { graph } = node;
  const shape: Size[] = ranked(node.input(0), 2, "input_ids").shape;
  const { dtype } = node.input(2);
  function embed(ids: Value, index: number, name: string): Value {
    const table = shaped(node.input(index), [undefined, node.input(2).shape[1]], name);
    return ops.widen(ops.take(table, 0, checkedNaturals(ids, table.shape[0], name)));
  }
  const words = embed(node.input(0), 2, "word_embedding");
  const positions = embed(node.optional(8) ?? ops.iota(graph, shape[1]), 3, "position_embedding");
  const segments = node.optional(1) ? [embed(shaped(node.input(1), shape, "segment_ids"), 4, "segment_embedding")] : [];
  const sum = sumOf([words, ops.broadcastTo(positions, words.shape), ...segments]);
  const result = scaleAndShift(normalizeRows(node, sum, true).result, node.input(5), node.input(6));
  const mask = node.optional(7) ? shaped(node.input(7), shape, "mask") : ops.full(graph, "i32", shape, 0);
  const lengths = ops.squeeze(ops.reduce("add", ops.cast(ops.equal(mask, 1), "i32"), [1]), [1]);
  return [ops.cast(result, dtype), lengths, ops.cast(sum, dtype)];
}

function activated(node: OnnxNode, x: Value, alphas: number[], betas: number[]): Value {
  const name = node.string("activation", "");
  return name ? ops.cast(activationNamed(name, alphas, betas)(ops.widen(x)), x.dtype) : x;
}

export const FUSED: Operators = {
  BiasGelu: activation("", (x, node) => gelu(withBias(x, node.input(1)), false)),
  EmbedLayerNormalization: operator("epsilon mask_index_type", embedLayerNormalization),
  FastGelu: activation("", (x, node) => gelu(withBias(x, node.optional(1)), true)),
  FusedConv: operator(`${WINDOW_ATTRIBUTES} activation activation_params group`, (node) => {
    const sum = withBias(conv(node, node.input(0), node.input(1), node.optional(2)), node.optional(3));
    const parameters = node.floats("activation_params", []);
    return activated(node, sum, parameters.slice(0, 1), parameters.slice(1));
  }),
  FusedGemm: operator("activation activation_alpha activation_beta alpha beta transA transB", (node) => {
    const [alphas, betas] = ["activation_alpha", "activation_beta"].map((name) =>
      node.has(name) ? [node.float(name)] : [],
    );
    return activated(node, gemm(node), alphas, betas);
  }),
  FusedMatMul: operator("alpha transA transB transBatchA transBatchB", (node) => {
    const [a, b] = ["A", "B"].map((name, index) => {
      const x = ops.widen(node.input(index));
      const moved = node.flag(`transBatch${name}`) ? ops.moveAxis(x, 0, -2) : x;
      return node.flag(`trans${name}`) && x.rank > 1 ? swapLastAxes(moved) : moved;
    });
    return ops.cast(ops.mul(matmul(a, b), node.float("alpha", 1)), node.input(0).dtype);
  }),
  Gelu: activation("", (x) => gelu(x, false)),
  QuickGelu: activation("alpha", (x, node) => swish(x, node.float("alpha", 1.702))),
  SkipLayerNormalization: skipNormalization(true),
  SkipSimplifiedLayerNormalization: skipNormalization(false),
};
