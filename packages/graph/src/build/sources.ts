// Tensors that are made from numbers and sizes, and the way back from a tensor to sizes.
import { type DType, isFloat, type Scalar } from "../dtype.ts";
import { numbersOf } from "../evaluate.ts";
import type { Graph, Value } from "../graph.ts";
import type { OperationOf } from "../operations.ts";
import { type Formula, fromAtom, type Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { countOf } from "../strided.ts";
import { dependsOnCall, invalid } from "./checks.ts";
import { constant, emit, emitNode, hostElements } from "./emit.ts";
import { alongAxis, repeatTo } from "./layout.ts";

/** Sizes beyond this mean "to the end", and arithmetic on it stays exact. */
export const HUGE_SIZE: number = 2 ** 48;
const MAX_SIZES_READ = 4096;

export function scalar(graph: Graph, dtype: DType, value: Scalar | Formula): Value {
  if (typeof value !== "object") return constant(graph, dtype, [], [value]);
  const whole = emit(graph, { kind: "sizes", elements: [value] }, [], { dtype: "i64", shape: [] });
  return emit(graph, { kind: "elementwise", fn: "cast" }, [whole], { dtype, shape: [] });
}

export function full(graph: Graph, dtype: DType, shape: readonly Size[], value: Scalar): Value {
  return repeatTo(scalar(graph, dtype, value), shape);
}

/** A vector of i64. */
export function vectorOf(graph: Graph, elements: readonly Size[]): Value {
  return emit(graph, { kind: "sizes", elements }, [], { dtype: "i64", shape: [elements.length] });
}

/** 0, 1, 2 and so on in i64: a vector, or along one axis of a tensor whose other sizes are 1. */
export function iota(graph: Graph, length: Size, axis: number = 0, rank: number = 1): Value {
  return alongAxis(emit(graph, { kind: "iota" }, [], { dtype: "i64", shape: [length] }), axis, rank);
}

/** The elements of a tensor of integers or booleans. Where only the device knows them, the host waits for it. */
export function sizesOf(value: Value, what: string): Size[] {
  const { graph, node, shape } = value;
  if (isFloat(value.dtype)) throw invalid(`${what} must hold integers, but holds ${value.dtype}`);
  if (!size.isStatic(shape))
    throw dependsOnCall(`the length of ${what} must be known, but its shape is ${size.formatShape(shape)}`);
  if (countOf(shape) > MAX_SIZES_READ)
    throw invalid(`${what} has ${countOf(shape)} elements, but the limit is ${MAX_SIZES_READ}`);
  const known = hostElements(value) ?? numbersOf(value);
  if (known)
    return known.map((each) => (typeof each === "number" ? Math.min(Math.max(each, -HUGE_SIZE), HUGE_SIZE) : each));
  if (node.operation.kind === "reshape" && size.isStatic(node.operands[0].shape))
    return sizesOf(node.operands[0], what);
  if (node.operation.kind === "concat" && value.rank === 1) return node.operands.flatMap((part) => sizesOf(part, what));

  const [low, high] = value.dtype === "i1" ? [0, 1] : [-HUGE_SIZE, HUGE_SIZE];
  const count = countOf(shape);
  const symbols = Array.from({ length: count }, (_, index) =>
    graph.symbol(count > 1 ? `element ${index} of ${what}` : what, low, high),
  );
  const wide = emit(graph, { kind: "elementwise", fn: "cast" }, [value], { dtype: "i64", shape });
  const read = emitNode(graph, { kind: "read", symbols }, [wide], []).operation as OperationOf<"read">;
  return read.symbols.map((symbol) => graph.resolve(fromAtom(symbol)));
}

/** As `sizesOf`, for a tensor with one element. */
export function sizeOf(value: Value, what: string): Size {
  const sizes = sizesOf(value, what);
  if (sizes.length !== 1) throw invalid(`${what} must have one element, but has ${sizes.length}`);
  return sizes[0];
}

/** A number that is another each time that a call gets here. It makes the module stateful. */
export function tick(graph: Graph): Size {
  const symbol = graph.symbol("the number of ticks");
  emitNode(graph, { kind: "tick", symbol }, [], []);
  return fromAtom(symbol);
}
