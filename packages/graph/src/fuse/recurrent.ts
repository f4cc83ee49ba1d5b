import * as kernels from "@rt/kernels/internal";
import { cast } from "../build/elementwise.ts";
import { evaluate, isMove, scalarOf } from "../evaluate.ts";
import type { Node, Value } from "../graph.ts";
import type { OperationOf } from "../operations.ts";
import type { Pass } from "../passes/rewrite.ts";
import { callKernel, packed } from "./call.ts";

function isAllZeros(value: Value): boolean {
  const { operation, operands } = value.node;
  return scalarOf(value) === 0 || (isMove(operation) && operands.every(isAllZeros));
}

export function fuseRecurrent(
  { cell, isReversed }: OperationOf<"recurrent">,
  node: Node,
  pass: Pass,
): Value | undefined {
  const [x, weights, bias, initial, lengths] = node.operands.map(pass.map);
  const [steps, batch, directions] = x.shape;
  const hidden = weights.shape[2];
  if (!weights.isConstant || typeof hidden !== "number" || hidden > kernels.MAX_HIDDEN) return undefined;
  const gates = ((directions as number) * (weights.shape[1] as number)) / hidden;
  const length = kernels.packedMatrixLength("f32", hidden, hidden);
  function load(): Float32Array {
    const [data, all] = [evaluate(weights) as Float32Array, new Float32Array(gates * length)];
    const [depth, columns] = [hidden, hidden] as number[];
    for (let gate = 0; gate < gates; gate++) {
      const matrix = { data, offset: gate * depth * columns, depth, columns, depthStride: 1, columnStride: depth };
      all.set(kernels.packMatrix({ type: "f32", ...matrix }, "f32"), gate * length);
    }
    return all;
  }
  const hasInitial = !isAllZeros(initial);
  return callKernel(kernels.recurrent, {
    tensors: {
      ...{ x, weights: packed(weights, "gates", "f32", gates * length, load), bias },
      ...{ initial: hasInitial ? initial : undefined, lengths: lengths && cast(lengths, "i32") },
    },
    scalars: {
      steps,
      batch,
      directions,
      hidden,
      cell: kernels.Cell[cell],
      isReversed,
      hasInitial,
      hasLengths: Boolean(lengths),
    },
    shape: node.results[0].shape,
    work: [...x.shape, hidden],
  });
}
