// What the models of ai.onnx.ml do with their scores.
import * as ops from "@rt/graph/internal";
import type { Value } from "@rt/graph/internal";
import { unsupported } from "../../file/element-types.ts";
import type { OnnxNode } from "../../operator.ts";
import { sign } from "../arithmetic.ts";
import { vector } from "../operands.ts";
import { argExtreme } from "../reductions.ts";

export const TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"] as const;
export type Transform = (typeof TRANSFORMS)[number];

export const transformOf = (node: OnnxNode): Transform => node.choice("post_transform", TRANSFORMS);

/** The first input as [samples, features], in f64 if it has that and else in f32. */
export function samplesOf(node: OnnxNode): Value {
  const x = ops.withRank(node.input(0), 2);
  return x.dtype === "f64" ? x : ops.cast(x, "f32");
}

/** By Winitzki's approximation of the inverse of erf, which onnxruntime uses too. */
function probit(probabilities: Value): Value {
  const x = ops.sub(ops.mul(probabilities, 2), 1);
  const log = ops.math("log", ops.mul(ops.sub(1, x), ops.add(x, 1)));
  const offset = ops.add(ops.mul(log, 0.5), 2 / (Math.PI * 0.147));
  const square = ops.sub(ops.math("sqrt", ops.sub(ops.mul(offset, offset), ops.div(log, 0.147))), offset);
  return ops.mul(ops.mul(sign(x), ops.math("sqrt", square)), Math.SQRT2);
}

/** Of scores [samples, targets]. */
export function transformed(scores: Value, transform: Transform): Value {
  if (transform === "NONE") return scores;
  if (transform === "PROBIT") return probit(scores);
  if (transform === "LOGISTIC") return ops.math("sigmoid", scores);
  return ops.softmax(
    transform === "SOFTMAX" ? scores : ops.select(ops.less(1e-7, ops.abs(scores)), scores, -Infinity),
    1,
  );
}

export function labelsOf(node: OnnxNode, name: string): bigint[] {
  if (node.has("classlabels_strings")) throw unsupported("class labels that are strings");
  return node.longs(name);
}

/** The label of the highest of scores [samples, labels]. */
export const bestLabel = (scores: Value, labels: readonly bigint[]): Value =>
  ops.take(vector(scores.graph, "i64", labels), 0, ops.squeeze(argExtreme("max", scores, 1, false), [1]));

/** The second of two labels where a score [samples, 1] is above a threshold. */
export const eitherLabel = (score: Value, threshold: number, labels: readonly bigint[]): Value =>
  ops.select(ops.greater(ops.squeeze(score, [1]), threshold), ops.scalar(score.graph, "i64", labels[1]), labels[0]);
