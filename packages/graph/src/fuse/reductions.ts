// Gives long reductions to a kernel, on a GPU.
import { Combiner, reduce, type ReducedType } from "@rt/kernels/internal";
import { cast, greater } from "../build/elementwise.ts";
import type { Graph, Value } from "../graph.ts";
import type { OperationOf } from "../operations.ts";
import { rewrite } from "../passes/rewrite.ts";
import * as size from "../sizes/index.ts";
import { callKernel } from "./call.ts";

/** The compiler fuses a shorter one with its neighbours. */
const MIN_LENGTH = 32;

function reduceRun(fn: OperationOf<"reduce">["fn"], x: Value, first: number, end: number): Value {
  const [outer, length, inner] = [x.shape.slice(0, first), x.shape.slice(first, end), x.shape.slice(end)].map(
    size.product,
  );
  return callKernel(reduce[x.dtype as ReducedType], {
    tensors: { x },
    scalars: { outer, length, inner, combiner: Combiner[fn] },
    dtype: x.dtype,
    shape: x.shape.map((each, axis) => (axis >= first && axis < end ? 1 : each)),
    work: x.shape,
  });
}

export function fuseReductions(graph: Graph): void {
  rewrite(graph, ({ operation, operands: [x], results: [result] }, pass) => {
    if (operation.kind !== "reduce" || result.isConstant || x.shape.includes(0)) return undefined;
    const { fn, axes } = operation;
    const isFlag = x.dtype === "i1" && (fn === "max" || fn === "min");
    // The function's own checks of data reduce their flags themselves.
    const isChecked =
      graph.block === graph.body && pass.users(result).every((user) => user?.operation.kind === "failIf");
    const length = size.product(axes.map((axis) => x.shape[axis]));
    if (!(isFlag || x.dtype in reduce) || isChecked || size.upperBound(length) < MIN_LENGTH) return undefined;

    let sofar = cast(pass.map(x), isFlag ? "i32" : x.dtype);
    for (const last of axes.filter((axis) => !axes.includes(axis + 1)).reverse()) {
      let first = last;
      while (axes.includes(first - 1)) first--;
      sofar = reduceRun(fn, sofar, first, last + 1);
    }
    // With no elements, the result is the least or the greatest of i32.
    return isFlag ? greater(sofar, 0) : sofar;
  });
}
