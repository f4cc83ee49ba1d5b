import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { type Operator, operator, type Operators } from "../operator.ts";
import { alongRows } from "./activations.ts";
import { chosenAxes, forAxis, withoutChosen } from "./shapes.ts";

type Reduction = (x: Value, axes: number[]) => Value;

function reduction(build: Reduction): Operator {
  return operator("axes keepdims noop_with_empty_axes", (node) => {
    const x = ops.widen(node.input(0));
    const { graph, shape } = x;
    const given = node.sizes(1, "axes") ?? [];
    const axes = given.length > 0 || node.flag("noop_with_empty_axes") ? given : ops.axesOf(x.rank);
    const isChosen = chosenAxes(graph, axes, x.rank);
    const kept = shape.map((each, axis) => size.select(isChosen[axis], 1, each));
    // Axes that come with the call: each becomes a pair, of which the second is reduced, and one has the size 1.
    const pairs = (): Size[] => shape.flatMap((each, axis) => [kept[axis], size.select(isChosen[axis], each, 1)]);
    const reduced = size.isStatic(isChosen)
      ? build(
          x,
          ops.axesOf(x.rank).filter((axis) => isChosen[axis]),
        )
      : build(
          ops.reshape(x, pairs()),
          shape.map((_, axis) => 2 * axis + 1),
        );
    const count = size.isStatic(isChosen) ? (size.sum(isChosen) as number) : axes.length;
    return ops.cast(
      ops.reshape(reduced, node.flag("keepdims", true) ? kept : withoutChosen(graph, shape, isChosen, count)),
      node.input(0).dtype,
    );
  });
}

/** For reductions that pass through floats, whatever their input. */
const inFloats = (build: Reduction): Operator =>
  reduction((x, axes) => build(ops.isFloat(x.dtype) ? x : ops.cast(x, "f64"), axes));
const sum: Reduction = (x, axes) => ops.reduce("add", x, axes);

function logSumExp(x: Value, axes: number[]): Value {
  const top = ops.reduce("max", x, axes);
  const shift = ops.select(ops.less(ops.abs(top), Infinity), top, 0);
  return ops.add(ops.math("log", sum(ops.math("exp", ops.sub(x, shift)), axes)), shift);
}

/** The index of the largest or smallest element along an axis, which stays. A NaN counts as either. */
export function argExtreme(fn: "max" | "min", x: Value, axis: number, takesLast: boolean): Value {
  const length = x.shape[axis];
  const othersAreEmpty = size.equal(size.product(x.shape.toSpliced(axis, 1)), 0);
  ops.check(x.graph, size.or(size.less(0, length), othersAreEmpty), `dimension ${axis} is empty`);
  const isEqual = ops.equal(x, ops.reduce(fn, x, [axis]));
  const isExtreme = ops.isFloat(x.dtype) ? ops.or(isEqual, ops.isNaN(x)) : isEqual;
  const places = ops.select(isExtreme, ops.iota(x.graph, length, axis, x.rank), takesLast ? 0 : length);
  return ops.reduce(takesLast ? "max" : "min", places, [axis]);
}

function argReduction(fn: "max" | "min"): Operator {
  return operator("axis keepdims select_last_index", (node) => {
    const x = node.input(0);
    const axis = ops.checkAxis(node.int("axis", 0), x.rank);
    const indices = argExtreme(fn, x, axis, node.flag("select_last_index"));
    return node.flag("keepdims", true) ? indices : ops.squeeze(indices, [axis]);
  });
}

function cumulative(fn: "add" | "mul"): Operator {
  return operator("exclusive reverse", (node) => {
    const x = node.input(0);
    const given = ops.sizeOf(node.input(1), '"axis"');
    function along(axis: number): Value {
      const turn = (value: Value): Value => (node.flag("reverse") ? ops.reverse(value, axis) : value);
      const totals = ops.scan(fn, turn(x), axis);
      if (!node.flag("exclusive")) return turn(totals);
      const shift = (by: number): number[] => ops.axesOf(x.rank).map((each) => (each === axis ? by : 0));
      return turn(ops.pad(totals, shift(1), shift(-1), ops.scalar(x.graph, x.dtype, fn === "add" ? 0 : 1)));
    }
    return forAxis(x, given, along);
  });
}

/** Each step doubles the number of elements that a total covers. */
function logCumSumExp(given: Value, axis: number): Value {
  const { graph } = given;
  const places = ops.iota(graph, given.shape[axis]);
  const [totals] = ops.loop(graph, ops.bitsFor(given.shape[axis]), [ops.widen(given)], (step, [x]) => {
    const sources = ops.sub(places, ops.shiftLeft(1, ops.scalar(graph, "i64", step)));
    const earlier = ops.select(
      ops.alongAxis(ops.less(sources, 0), axis, x.rank),
      -Infinity,
      ops.take(x, axis, ops.max(sources, 0)),
    );
    const [high, low] = [ops.max(x, earlier), ops.min(x, earlier)];
    const sum = ops.add(high, ops.math("log1p", ops.math("exp", ops.sub(low, high))));
    return { carried: [ops.select(ops.less(ops.abs(low), Infinity), sum, high)] };
  });
  return ops.cast(totals, given.dtype);
}

export const REDUCTIONS: Operators = {
  ArgMax: argReduction("max"),
  ArgMin: argReduction("min"),
  CumProd: cumulative("mul"),
  CumSum: cumulative("add"),
  Hardmax: alongRows((x, axis) =>
    ops.cast(ops.equal(ops.iota(x.graph, x.shape[axis], axis, x.rank), argExtreme("max", x, axis, false)), x.dtype),
  ),
  LogCumSumExp: operator("axis", (node) =>
    logCumSumExp(node.input(0), ops.checkAxis(node.int("axis", 0), node.input(0).rank)),
  ),
  ReduceL1: reduction((x, axes) => sum(ops.abs(x), axes)),
  ReduceL2: inFloats((x, axes) => ops.math("sqrt", sum(ops.mul(x, x), axes))),
  ReduceLogSum: inFloats((x, axes) => ops.math("log", sum(x, axes))),
  ReduceLogSumExp: inFloats(logSumExp),
  ReduceMax: reduction((x, axes) => ops.reduce("max", x, axes)),
  ReduceMean: reduction(ops.mean),
  ReduceMin: reduction((x, axes) => ops.reduce("min", x, axes)),
  ReduceProd: reduction((x, axes) => ops.reduce("mul", x, axes)),
  ReduceSum: reduction(sum),
  ReduceSumSquare: reduction((x, axes) => sum(ops.mul(x, x), axes)),
};
