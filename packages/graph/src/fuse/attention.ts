// softmax(scale * q * transpose(k) + mask) * v, in one kernel that never holds all the scores.
import { attention } from "@rt/kernels/internal";
import { add, max, mul, neg, select } from "../build/elementwise.ts";
import { moveAxis, repeatTo, reshape } from "../build/layout.ts";
import { scalar } from "../build/sources.ts";
import { scalarOf } from "../evaluate.ts";
import type { Node, Value } from "../graph.ts";
import type { Pass } from "../passes/rewrite.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { callKernel, viewScalars } from "./call.ts";
import { eitherOrder, isUsedOnlyBy, matchScaled, operandsOf, soleUse } from "./match.ts";
import { matchSoftmax } from "./rows.ts";
import {
  commonLoops,
  denseView,
  fitLoops,
  followsOn,
  type Loop,
  matrixViewOf,
  noLoop,
  strideOf,
  type View,
} from "./views.ts";

interface Scores {
  /** Of the queries and the keys. */
  readonly product: Value;
  readonly scale: number;
  /** Builds what is added to them, in a shape that broadcasts to theirs. */
  readonly mask?: () => Value;
}

const MAX_STEPS = 8;
/** A score is lost in a sum with a number below this, so adding such a number does what putting it in its place does. */
const ABSORBING = -1e30;

const isAbsorbing = (value: Value | undefined): boolean => value !== undefined && (scalarOf(value) ?? 0) <= ABSORBING;
const keepsMatrices = (a: Value, b: Value): boolean =>
  a.rank >= 2 && size.sameShape(a.shape.slice(-2), b.shape.slice(-2));

function matchScores(value: Value, pass: Pass, depth: number): Scores | undefined {
  if (value.node.operation.kind === "matmul") return { product: value, scale: 1 };
  const from = (source: Value | undefined, shape: readonly Size[] = value.shape): Scores | undefined =>
    source && depth < MAX_STEPS && soleUse(source, pass) && size.sameShape(source.shape, shape)
      ? matchScores(source, pass, depth + 1)
      : undefined;
  const masked = (scores: Scores | undefined, change: (mask: Value) => Value): Scores | undefined =>
    scores && { ...scores, mask: () => change(scores.mask?.() ?? scalar(value.graph, "f32", 0)) };
  const plus = (scores: Scores | undefined, term: () => Value): Scores | undefined =>
    scores?.mask ? masked(scores, (mask) => add(mask, term())) : scores && { ...scores, mask: term };

  const [source] = value.node.operands;
  if (value.node.operation.kind === "reshape") {
    const scores = keepsMatrices(source, value) ? from(source, source.shape) : undefined;
    return scores?.mask ? masked(scores, (mask) => reshape(repeatTo(mask, source.shape), value.shape)) : scores;
  }
  const scaled = matchScaled(value);
  if (scaled) {
    const scores = from(scaled.source);
    // Shrinking a mask could make it too small to absorb a score.
    if (!scores || (scores.mask && Math.abs(scaled.factor) < 1e-4)) return undefined;
    return {
      ...(scores.mask ? (masked(scores, (mask) => mul(mask, scaled.factor)) as Scores) : scores),
      scale: scores.scale * scaled.factor,
    };
  }
  const [condition, onTrue, onFalse] = operandsOf("select", value).map((operand) => operand as Value);
  if (isAbsorbing(onFalse)) return masked(from(onTrue), (mask) => select(pass.map(condition), mask, pass.map(onFalse)));
  if (isAbsorbing(onTrue)) return masked(from(onFalse), (mask) => select(pass.map(condition), pass.map(onTrue), mask));
  const [minuend, subtrahend] = operandsOf("sub", value);
  if (subtrahend) return plus(from(minuend), () => neg(pass.map(subtrahend)));
  return (
    eitherOrder("add", value, (scores, term) => plus(from(scores), () => pass.map(term))) ??
    eitherOrder("max", value, (scores, floor) =>
      isAbsorbing(floor) ? masked(from(scores), (mask) => max(mask, pass.map(floor))) : undefined,
    )
  );
}

/** PyTorch writes `where(isnan(p), 0, p)` after the softmax, for rows that the mask leaves nothing of. */
function beforeNanGuard(value: Value, pass: Pass): Value | undefined {
  const [isNaN, zero, source] = operandsOf("select", value);
  const [isNumber, one] = operandsOf("xor", isNaN);
  if (!isNaN || !isNumber || !source || scalarOf(zero as Value) !== 0 || scalarOf(one as Value) !== 1) return undefined;
  const [a, b] = operandsOf("equal", isNumber);
  return a === source &&
    b === source &&
    isUsedOnlyBy([source, isNumber, isNaN], [isNumber.node, isNaN.node, value.node], pass)
    ? source
    : undefined;
}

const [Q, K, V, MASK] = [0, 1, 2, 3];

/** The loops over the batch and the heads of the queries, and how many heads the keys have. */
function headsOf(
  given: readonly Loop[] | undefined,
  views: number,
): { batch: Loop; heads: Loop; keyHeads: Size } | undefined {
  if (!given) return undefined;
  const loops = [...given];
  const last = loops.at(-1);
  if (!last || last.strides[K] !== 0 || last.strides[V] !== 0) {
    const [batch, heads] = fitLoops(loops, 2, views) ?? [];
    return batch && { batch, heads, keyHeads: heads.size };
  }
  // The last loop is over the heads that share their keys and values.
  loops.pop();
  const outer = loops.at(-1);
  const keyHeads =
    outer && followsOn(outer, last, Q) && followsOn(outer, last, MASK) ? (loops.pop() as Loop) : noLoop(views);
  const strides = last.strides.map((stride, view) => (view === K || view === V ? keyHeads.strides[view] : stride));
  const [batch] = fitLoops(loops, 1, views) ?? [];
  return batch && { batch, heads: { size: size.mul(keyHeads.size, last.size), strides }, keyHeads: keyHeads.size };
}

/** Whether the heads are put side by side next, as they usually are. */
function isTransposedNext(result: Value, pass: Pass): boolean {
  const next = soleUse(result, pass);
  return (
    next?.node.operation.kind === "transpose" ||
    (next?.node.operation.kind === "reshape" && isTransposedNext(next, pass))
  );
}

function callAttention(
  views: readonly View[],
  operands: readonly Value[],
  result: Value,
  scores: Scores,
  zeroesMaskedRows: boolean,
  pass: Pass,
): Value | undefined {
  // The result's own axes keep the batch apart from the heads where the operands would let them merge.
  const { batch, heads, keyHeads = 1 } = headsOf(commonLoops([...views, denseView(result)], 2), views.length + 1) ?? {};
  if (!batch || !heads) return undefined;
  const [[queries, headSize], [keys, valueSize]] = [operands[Q].shape.slice(-2), operands[V].shape.slice(-2)];
  const stridesOf = (view: number): Record<"Batch" | "Head" | "Row" | "Column", Size | undefined> => {
    const [Row, Column] = views[view].axes.slice(-2).map((axis) => strideOf(axis));
    return { Batch: batch.strides[view], Head: heads.strides[view], Row, Column };
  };
  const isSideBySide = isTransposedNext(result, pass);
  const y = callKernel(attention, {
    tensors: { q: views[Q].base, k: views[K].base, v: views[V].base, mask: scores.mask && views[MASK].base },
    scalars: {
      ...{ batch: batch.size, heads: heads.size, keyHeads, queries, keys, headSize, valueSize },
      ...viewScalars("q", views[Q].offset, stridesOf(Q)),
      ...viewScalars("k", views[K].offset, stridesOf(K)),
      ...viewScalars("v", views[V].offset, stridesOf(V)),
      ...viewScalars("mask", views[MASK].offset, stridesOf(MASK)),
      yBatchStride: size.product([heads.size, queries, valueSize]),
      yHeadStride: isSideBySide ? valueSize : size.mul(queries, valueSize),
      yRowStride: isSideBySide ? size.mul(heads.size, valueSize) : valueSize,
      scale: scores.scale * views[Q].scale * views[K].scale,
      ...{ hasMask: Boolean(scores.mask), isCausal: false, causalOffset: 0, zeroesMaskedRows },
    },
    shape: isSideBySide ? [batch.size, queries, heads.size, valueSize] : [batch.size, heads.size, queries, valueSize],
    work: [batch.size, heads.size, queries, keys, size.add(headSize, valueSize)],
  });
  return reshape(isSideBySide ? moveAxis(y, 1, 2) : y, result.shape);
}

/** `node` is the product with the values. */
export function fuseAttention(node: Node, pass: Pass): Value | undefined {
  const {
    graph,
    operands: [weights, values],
    results: [result],
  } = node;
  const isReshaped = weights.node.operation.kind === "reshape" && keepsMatrices(weights.node.operands[0], weights);
  const guarded = isReshaped ? weights.node.operands[0] : weights;
  const unguarded = beforeNanGuard(guarded, pass);
  const softmax = matchSoftmax(unguarded ?? guarded);
  if (!softmax || softmax.start !== guarded.rank - 1 || !soleUse(weights, pass) || !soleUse(guarded, pass))
    return undefined;
  const inner = softmax.steps.slice(0, -1).map(({ results }) => results[0]);
  const scores = isUsedOnlyBy([softmax.source, ...inner], softmax.steps, pass)
    ? matchScores(softmax.source, pass, 0)
    : undefined;
  if (!scores || !size.sameShape(weights.shape.slice(0, -1), result.shape.slice(0, -1))) return undefined;

  const overBatchOf = (like: Value, operand: Value): Value =>
    repeatTo(pass.map(operand), [...like.shape.slice(0, -2), ...operand.shape.slice(-2)]);
  const [q, transposedKeys] = scores.product.node.operands.map((operand) => overBatchOf(scores.product, operand));
  const mask = repeatTo(scores.mask?.() ?? scalar(graph, "f32", 0), softmax.source.shape);
  const operands = [q, moveAxis(transposedKeys, -1, -2), overBatchOf(result, values), mask];
  graph.origins = [...new Set([...softmax.steps[0].origins, ...scores.product.node.origins, ...node.origins])];
  const views = operands.map((operand, index) => matrixViewOf(operand, 2, index !== MASK, index === Q || index === K));
  const call = (chosen: readonly View[]): Value | undefined =>
    callAttention(chosen, operands, result, scores, unguarded !== undefined, pass);
  return call(views) ?? call(operands.map((operand, index) => (index === MASK ? views[index] : denseView(operand))));
}
