// Constant folding. It is lazy: a constant keeps its operations, and is computed when its elements are asked for.
import {
  allocate,
  bytesOf,
  type DType,
  type Elements,
  elementsOfBytes,
  isFloat,
  rangeOf,
  readerOf,
  type Scalar,
  writerOf,
} from "./dtype.ts";
import type { Node, TensorType, Value } from "./graph.ts";
import type { Combiner, Operation } from "./operations.ts";
import { MEANINGS, type ScalarFunction } from "./scalar-functions.ts";
import { isStatic, type Size } from "./sizes/formula.ts";
import { broadcastLayout, copyStrided, countOf, denseLayout, forEachRun, sliceLayout, type Store } from "./strided.ts";

/** A result up to this many elements is folded even where it is larger than its operands, and is kept once computed. */
const SMALL_ELEMENTS = 1 << 16;

const MOVES: readonly Operation["kind"][] = [
  "reshape",
  "transpose",
  "broadcast",
  "slice",
  "insert",
  "concat",
  "gather",
];
const FOLDABLE = new Set<Operation["kind"]>([...MOVES, "iota", "elementwise", "reduce"]);

const staticShape = (value: Value): number[] => value.shape as number[];

export function hasStaticAttributes(operation: Operation): boolean {
  return !("starts" in operation) || isStatic([...operation.starts, ...operation.steps]);
}

export const isMove = (operation: Operation): boolean => MOVES.includes(operation.kind);

export function isFoldable(operation: Operation, operands: readonly Value[], [type]: readonly TensorType[]): boolean {
  if (operation.kind === "constant") return true;
  if (!FOLDABLE.has(operation.kind) || !hasStaticAttributes(operation) || !isStatic(type.shape)) return false;
  if (!operands.every((operand) => operand.isConstant)) return false;
  const given = operands.reduce((count, operand) => count + countOf(staticShape(operand)), 0);
  return countOf(type.shape) <= Math.max(SMALL_ELEMENTS, 4 * given);
}

function gather(
  axes: readonly (number | "indexed")[],
  shapes: number[][],
  [source, ...indices]: Store[],
  shape: number[],
  target: Store,
): void {
  const { strides } = denseLayout(shapes[0]);
  const followed = shape.map((_, axis) =>
    axes.reduce<number>((sum, each, at) => sum + (each === axis ? strides[at] : 0), 0),
  );
  const scales = strides.filter((_, axis) => axes[axis] === "indexed");
  const layouts = [
    ...shapes.slice(1).map((each) => broadcastLayout(each, shape.length)),
    { offset: 0, strides: followed },
  ];
  let write = 0;
  forEachRun(shape, layouts, (length, starts, steps) => {
    for (let step = 0; step < length; step++) {
      let read = starts[indices.length] + step * steps[indices.length];
      for (let at = 0; at < indices.length; at++)
        read += Number(indices[at][starts[at] + step * steps[at]]) * scales[at];
      target[write++] = source[read];
    }
  });
}

/** Does an operation that only moves elements, which may therefore be of any kind. */
export function move(
  operation: Operation,
  shapes: number[][],
  operands: Store[],
  shape: number[],
  target: Store,
): void {
  const dense = denseLayout(shape);
  switch (operation.kind) {
    case "reshape":
      return copyStrided(shape, target, dense, operands[0], dense);
    case "transpose": {
      const { strides } = denseLayout(shapes[0]);
      return copyStrided(shape, target, dense, operands[0], {
        offset: 0,
        strides: operation.permutation.map((axis) => strides[axis]),
      });
    }
    case "broadcast":
      return copyStrided(shape, target, dense, operands[0], broadcastLayout(shapes[0], shape.length));
    case "slice":
      return copyStrided(
        shape,
        target,
        dense,
        operands[0],
        sliceLayout(shapes[0], operation.starts as number[], operation.steps as number[]),
      );
    case "insert":
      copyStrided(shape, target, dense, operands[0], dense);
      return copyStrided(
        shapes[1],
        target,
        sliceLayout(shape, operation.starts as number[], operation.steps),
        operands[1],
        denseLayout(shapes[1]),
      );
    case "concat": {
      let offset = 0;
      return operands.forEach((operand, index) => {
        copyStrided(shapes[index], target, { offset, strides: dense.strides }, operand, denseLayout(shapes[index]));
        offset += shapes[index][operation.axis] * dense.strides[operation.axis];
      });
    }
    case "gather":
      return gather(operation.axes, shapes, operands, shape, target);
  }
}

type Apply = (a: Scalar, b: Scalar, c: Scalar) => Scalar;

/** Integers are computed as bigints, so that they wrap as they do on a device. */
function applierOf(fn: ScalarFunction, operandType: DType, resultType: DType): Apply {
  if (fn === "cast" && isFloat(resultType)) return (a) => a;
  if (isFloat(operandType)) return MEANINGS[fn].float as Apply;
  const integer = MEANINGS[fn].integer as Apply;
  return (a, b, c) => integer(BigInt(a), BigInt(b), BigInt(c));
}

export function identityOf(fn: Combiner, dtype: DType): Scalar {
  return fn === "add" ? 0 : fn === "mul" ? 1 : rangeOf(dtype)[fn === "max" ? 0 : 1];
}

function elementwise(
  fn: ScalarFunction,
  { operands, results: [result] }: Node,
  given: Elements[],
  target: Elements,
): void {
  const apply = applierOf(fn, operands[operands.length - 1].dtype, result.dtype);
  const write = writerOf(result.dtype, target);
  const [a, b = () => 0, c = () => 0] = operands.map(({ dtype }, index) => readerOf(dtype, given[index]));
  const layouts = operands.map((operand) => broadcastLayout(staticShape(operand), result.rank));
  let at = 0;
  forEachRun(staticShape(result), layouts, (length, [i, j = 0, k = 0], [di, dj = 0, dk = 0]) => {
    for (let step = 0; step < length; step++) write(at++, apply(a(i + step * di), b(j + step * dj), c(k + step * dk)));
  });
}

function reduce(
  fn: Combiner,
  { operands: [operand], results: [result] }: Node,
  given: Elements,
  target: Elements,
): void {
  const apply = applierOf(fn, operand.dtype, operand.dtype);
  const read = readerOf(operand.dtype, given);
  const totals = Array<Scalar>(target.length).fill(identityOf(fn, operand.dtype));
  const shape = staticShape(operand);
  const wrap = (total: Scalar): Scalar =>
    typeof total === "bigint" && fn === "mul" ? BigInt.asIntN(64, total) : total;
  forEachRun(
    shape,
    [broadcastLayout(staticShape(result), shape.length), denseLayout(shape)],
    (length, [i, j], [di, dj]) => {
      for (let step = 0; step < length; step++, i += di, j += dj) totals[i] = wrap(apply(totals[i], read(j), 0));
    },
  );
  const write = writerOf(result.dtype, target);
  totals.forEach((total, index) => write(index, total));
}

function compute(node: Node, given: Elements[]): Elements {
  const {
    operation,
    operands,
    results: [result],
  } = node;
  if (operation.kind === "constant") return operation.load();
  if (operation.kind === "reshape") return given[0];
  if (operation.kind === "elementwise" && operation.fn === "bitcast")
    return elementsOfBytes(result.dtype, bytesOf(given[0]));
  const target = allocate(result.dtype, countOf(staticShape(result)));
  if (operation.kind === "iota") {
    const write = writerOf(result.dtype, target);
    for (let index = 0; index < target.length; index++) write(index, index);
  } else if (operation.kind === "elementwise") elementwise(operation.fn, node, given, target);
  else if (operation.kind === "reduce") reduce(operation.fn, node, given[0], target);
  else move(operation, operands.map(staticShape), given, staticShape(result), target);
  return target;
}

const kept = new WeakMap<Node, Elements>();

/** The elements of a value whose `isConstant` is true. They may be shared, so they must not be written to. */
export function evaluate(value: Value): Elements {
  const uses = new Map<Node, number>([[value.node, 1]]);
  for (const node of uses.keys()) {
    if (!kept.has(node)) for (const operand of node.operands) uses.set(operand.node, (uses.get(operand.node) ?? 0) + 1);
  }
  const large = new Map<Node, Elements>();
  const take = ({ node }: Value): Elements => {
    const elements = kept.get(node) ?? (large.get(node) as Elements);
    uses.set(node, (uses.get(node) as number) - 1);
    if (uses.get(node) === 0) large.delete(node);
    return elements;
  };
  for (const node of [...uses.keys()].filter((each) => !kept.has(each)).sort((a, b) => a.id - b.id)) {
    const elements = compute(node, node.operands.map(take));
    (elements.length <= SMALL_ELEMENTS ? kept : large).set(node, elements);
  }
  return take(value);
}

/** A constant's elements as numbers. 64-bit integers past 2^53 are rounded. */
export function numbersOf(value: Value): number[] | undefined {
  if (!value.isConstant) return undefined;
  const elements = evaluate(value);
  const read = readerOf(value.dtype, elements);
  return Array.from(elements as Store, (_, index) => Number(read(index)));
}

export const hasOneElement = (shape: readonly Size[]): boolean => shape.every((size) => size === 1);

/** The value of a constant with one element. */
export function scalarOf(value: Value): number | undefined {
  return value.isConstant && hasOneElement(value.shape) ? numbersOf(value)?.[0] : undefined;
}
