import * as ops from "@rt/graph/internal";
import type { Value } from "@rt/graph/internal";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { einsum } from "./einsum.ts";
import { checkedNaturals, checkLeastRank, ranked, shaped, sliceAt, swapLastAxes, takeAlong } from "./operands.ts";
import { argExtreme } from "./reductions.ts";

/** As NumPy's: a vector is a row on the left and a column on the right, and that axis is dropped again. */
export function matmul(a: Value, b: Value, options?: Parameters<typeof ops.matmul>[2]): Value {
  const product = ops.matmul(a.rank === 1 ? ops.unsqueeze(a, 0) : a, b.rank === 1 ? ops.unsqueeze(b, 1) : b, options);
  return ops.squeeze(product, [...(a.rank === 1 ? [-2] : []), ...(b.rank === 1 ? [-1] : [])]);
}

export function gemm(node: OnnxNode): Value {
  const [a, b] = node.tensors(2).map((x, index) => {
    if (index > 0 || node.opset < 29) ranked(x, 2, index === 0 ? "A" : "B");
    return ops.widen(node.flag(index === 0 ? "transA" : "transB") && x.rank > 1 ? swapLastAxes(x) : x);
  });
  const scale = (x: Value, factor: number): Value =>
    ops.isFloat(x.dtype) || Number.isInteger(factor)
      ? ops.mul(x, factor)
      : ops.cast(ops.mul(ops.cast(x, "f64"), factor), x.dtype);
  const product = scale(matmul(a, b), node.float("alpha", 1));
  const [c, beta] = [node.optional(2), node.float("beta", 1)];
  return ops.cast(
    c && beta !== 0 ? ops.add(product, ops.broadcastTo(scale(ops.widen(c), beta), product.shape)) : product,
    node.input(0).dtype,
  );
}

/** Gaussian elimination with partial pivoting, of all the matrices at once. */
function determinant(node: OnnxNode): Value {
  const { graph, shape, dtype } = checkLeastRank(node.input(0), 2, "input");
  const order = ops.checkEqual(graph, shape[shape.length - 2], shape[shape.length - 1], "the last two dimensions");
  const matrices = ops.reshape(ops.widen(node.input(0)), [ops.size.product(shape.slice(0, -2)), order, order]);
  const ones = ops.full(graph, matrices.dtype, [matrices.shape[0], 1, 1], 1);
  const [, products] = ops.loop(graph, order, [matrices, ones], (step, [x, product]) => {
    const rows = ops.iota(graph, order, 1, 3);
    const best = argExtreme(
      "max",
      ops.select(ops.less(rows, step), -1, ops.abs(ops.sliceAxis(x, 2, step, 1))),
      1,
      false,
    );
    const swapped = takeAlong(
      x,
      1,
      ops.select(ops.equal(rows, step), best, ops.select(ops.equal(rows, best), step, rows)),
    );
    const [row, column] = [1, 2].map((axis) => ops.sliceAxis(swapped, axis, step, 1));
    const pivot = ops.sliceAxis(row, 2, step, 1);
    const factors = ops.select(ops.equal(pivot, 0), 0, ops.div(column, pivot));
    return {
      carried: [
        ops.sub(swapped, ops.mul(factors, row)),
        ops.mul(product, ops.select(ops.equal(best, step), pivot, ops.neg(pivot))),
      ],
    };
  });
  return ops.cast(ops.reshape(products, shape.slice(0, -2)), dtype);
}

function groupedMatmul(node: OnnxNode): Value {
  const [x, given] = [ops.widen(ranked(node.input(0), 2, "input")), ops.widen(ranked(node.input(1), 3, "weights"))];
  const weights = shaped(
    node.flag("transB") ? swapLastAxes(given) : given,
    [undefined, x.shape[1], undefined],
    "weights",
  );
  const [groups, , width] = weights.shape;
  const chosen = checkedNaturals(shaped(node.input(2), [x.shape[0], undefined], "group_indices"), groups, "the groups");
  const zeros = ops.full(x.graph, x.dtype, [ops.size.product(chosen.shape), width], 0);
  const [rows] = ops.loop(x.graph, groups, [zeros], (group, [sofar]) => {
    const own = ops.indicesWhere(ops.equal(chosen, group));
    const products = ops.matmul(ops.take(x, 0, ops.div(own, chosen.shape[1])), sliceAt(weights, 0, group));
    return { carried: [ops.scatterRows(sofar, own, products)] };
  });
  const result = ops.reshape(rows, [...chosen.shape, width]);
  const bias = node.optional(3) && ops.take(ops.widen(shaped(node.input(3), [groups, width], "bias")), 0, chosen);
  return ops.cast(bias ? ops.add(result, bias) : result, node.input(0).dtype);
}

export const PRODUCTS: Operators = {
  Det: operator("", determinant),
  Einsum: operator("equation", einsum),
  GroupedMatMul: operator("transB", groupedMatmul),
  Gemm: operator("alpha beta transA transB broadcast", gemm),
  MatMul: operator("", (node) => matmul(node.input(0), node.input(1))),
};
