import * as ops from "@rt/graph/internal";
import type { Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";

/** As NumPy's: a vector is a row on the left and a column on the right, and that axis is dropped again. */
export function matmul(a: Value, b: Value): Value {
  const product = ops.matmul(a.rank === 1 ? ops.unsqueeze(a, 0) : a, b.rank === 1 ? ops.unsqueeze(b, 1) : b);
  return ops.squeeze(product, [...(a.rank === 1 ? [-2] : []), ...(b.rank === 1 ? [-1] : [])]);
}

export function gemm(node: OnnxNode): Value {
  const [a, b] = node.tensors(2).map((x, index) => {
    if (x.rank !== 2) throw ops.invalid(`its input ${index} must have rank 2, but has rank ${x.rank}`);
    return ops.widen(node.flag(index === 0 ? "transA" : "transB") ? ops.transpose(x, [1, 0]) : x);
  });
  const scale = (x: Value, factor: number): Value =>
    ops.isFloat(x.dtype) || Number.isInteger(factor)
      ? ops.mul(x, factor)
      : ops.cast(ops.mul(ops.cast(x, "f64"), factor), x.dtype);
  const product = scale(ops.matmul(a, b), node.float("alpha", 1));
  const [c, beta] = [node.optional(2), node.float("beta", 1)];
  return ops.cast(
    c && beta !== 0 ? ops.add(product, ops.broadcastTo(scale(ops.widen(c), beta), product.shape)) : product,
    node.input(0).dtype,
  );
}

export const PRODUCTS: Operators = {
  Gemm: operator("alpha beta transA transB broadcast", gemm),
  MatMul: operator("", (node) => matmul(node.input(0), node.input(1))),
};
