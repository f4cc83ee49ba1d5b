import * as ops from "@rt/graph/internal";
import type { Size, Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { logSoftmax } from "./activations.ts";
import { checkedNaturals, checkLeastRank, shaped, takeAlong } from "./operands.ts";

function negativeLogLikelihood(node: OnnxNode, logs: Value): Value {
  const shape: Size[] = checkLeastRank(logs, 2, "input").shape.toSpliced(1, 1);
  const given = ops.cast(shaped(node.input(1), shape, "target"), "i64");
  const counts = node.has("ignore_index")
    ? ops.not(ops.equal(given, node.long("ignore_index")))
    : ops.full(node.graph, "i1", shape, 1);
  const labels = checkedNaturals(ops.select(counts, given, 0), logs.shape[1], "the classes");
  const byClass = node.optional(2) && ops.widen(shaped(node.input(2), [logs.shape[1]], "weight"));
  const weights = byClass ? ops.select(counts, ops.take(byClass, 0, labels), 0) : ops.cast(counts, logs.dtype);
  const chosen = ops.squeeze(takeAlong(logs, 1, ops.unsqueeze(labels, 1)), [1]);
  const losses = ops.select(counts, ops.neg(ops.mul(chosen, weights)), 0);
  const reduction = node.choice("reduction", ["mean", "sum", "none"]);
  const total = (x: Value): Value => ops.reshape(ops.reduce("add", x), []);
  const result =
    reduction === "none" ? losses : reduction === "sum" ? total(losses) : ops.div(total(losses), total(weights));
  return ops.cast(result, node.input(0).dtype);
}

export const LOSSES: Operators = {
  NegativeLogLikelihoodLoss: operator("ignore_index reduction", (node) =>
    negativeLogLikelihood(node, ops.widen(node.input(0))),
  ),
  SoftmaxCrossEntropyLoss: operator("ignore_index reduction", (node) => {
    const logs = logSoftmax(ops.widen(node.input(0)), 1);
    return [negativeLogLikelihood(node, logs), ops.cast(logs, node.input(0).dtype)];
  }),
};
