// Adds operations to a graph, and simplifies each as it comes. Operands are not checked here.
import { createHash } from "node:crypto";
import { RtError } from "@rt/base";
import { bytesOf, type DType, type Elements, elementsOf, isFloat, type Scalar } from "../dtype.ts";
import { hasStaticAttributes, isFoldable, isMove, move, numbersOf, scalarOf } from "../evaluate.ts";
import { type Block, type Graph, Node, type TensorType, type Value } from "../graph.ts";
import type { Operation, OperationOf } from "../operations.ts";
import { MEANINGS } from "../scalar-functions.ts";
import { type Formula, keyOf, type Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { broadcastLayout, copyStrided, countOf, denseLayout } from "../strided.ts";

/** The host computes tensors of sizes up to this many elements. */
const MAX_HOST_ELEMENTS = 64;
const HOST_TYPES: readonly DType[] = ["i64", "i32", "i1"];

export const withoutOnes = (shape: readonly Size[]): Size[] => shape.filter((each) => each !== 1);

export function constant(graph: Graph, dtype: DType, shape: readonly number[], values: ArrayLike<Scalar>): Value {
  return constantOfElements(graph, dtype, shape, elementsOf(dtype, values));
}

export function constantOfElements(graph: Graph, dtype: DType, shape: readonly number[], elements: Elements): Value {
  const bytes = Buffer.from(bytesOf(elements));
  const key = bytes.length <= 64 ? bytes.toString("hex") : createHash("sha256").update(bytes).digest("base64");
  return emit(graph, { kind: "constant", key, load: () => elements }, [], { dtype, shape });
}

/** A constant that is read, or computed, only when it is needed. */
export function lazyConstant(graph: Graph, dtype: DType, shape: readonly number[], load: () => Elements): Value {
  return emit(graph, { kind: "constant", key: `#${graph.nextId()}`, load }, [], { dtype, shape });
}

function fitsOnHost({ dtype, shape }: TensorType): boolean {
  return HOST_TYPES.includes(dtype) && size.isStatic(shape) && countOf(shape) <= MAX_HOST_ELEMENTS;
}

/** The elements of a small tensor of integers, where the host knows them without asking the device. */
export function hostElements(value: Value): Size[] | undefined {
  const { operation } = value.node;
  if (operation.kind === "sizes") return operation.elements.map((element) => value.graph.resolve(element));
  const numbers = fitsOnHost(value) ? numbersOf(value) : undefined;
  return numbers?.every(Number.isSafeInteger) ? numbers : undefined;
}

function computeOnHost(operation: Operation, operands: readonly Value[], type: TensorType): Size[] | undefined {
  const given = operands.map(hostElements);
  if (!given.every((elements) => elements !== undefined)) return undefined;
  const shape = type.shape as number[];
  const shapes = operands.map((operand) => operand.shape as number[]);
  const result = Array<Size>(countOf(shape)).fill(0);
  if (isMove(operation)) {
    if (!hasStaticAttributes(operation)) return undefined;
    if (operation.kind === "gather" && !given.slice(1).every(size.isStatic)) return undefined;
    move(operation, shapes, given, shape, result);
    return result;
  }
  if (operation.kind !== "elementwise" && operation.kind !== "reduce") return undefined;
  const apply = MEANINGS[operation.fn].size;
  if (!apply) return undefined;
  if (operation.kind === "reduce") {
    return result.length === 1 && given[0].length > 0 ? [given[0].reduce((a, b) => apply(a, b, 0) as Size)] : undefined;
  }
  const [a, b, c] = given.map((elements, index) => {
    const spread = [...result];
    copyStrided(shape, spread, denseLayout(shape), elements, broadcastLayout(shapes[index], shape.length));
    return spread;
  });
  if (operation.fn === "cast" && type.dtype === "i1") return a.map((each) => size.not(size.equal(each, 0)));
  const computed = a.map((each, index) => apply(each, b?.[index], c?.[index]));
  return computed.every((each) => each !== undefined) ? computed : undefined;
}

function foldOnHost(
  graph: Graph,
  operation: Operation,
  operands: readonly Value[],
  type: TensorType,
): Value | undefined {
  if (!fitsOnHost(type) || !operands.some(({ node }) => node.operation.kind === "sizes")) return undefined;
  try {
    const elements = computeOnHost(operation, operands, type);
    return elements && emit(graph, { kind: "sizes", elements }, [], type);
  } catch (error) {
    // Arithmetic past 2^53 is left to the device.
    if (error instanceof RtError && error.code === "OUT_OF_RANGE") return undefined;
    throw error;
  }
}

/** The operand of a broadcast that repeats only axes whose size is the number 1. */
export function beforeBroadcast(value: Value): Value {
  if (value.node.operation.kind !== "broadcast") return value;
  const [source] = value.node.operands;
  const { shape } = value;
  return source.shape.every((each, axis) => each === 1 || size.same(each, shape[axis])) ? source : value;
}

function simplifyElementwise(
  operation: OperationOf<"elementwise">,
  operands: readonly Value[],
  type: TensorType,
): Value | undefined {
  const { fn } = operation;
  const [a, b] = operands;
  const kept = (value: Value): Value | undefined => (size.sameShape(value.shape, type.shape) ? value : undefined);
  if (fn === "cast" && a.dtype === type.dtype) return a;
  if ((fn === "mul" || fn === "div") && scalarOf(b) === 1 && kept(a)) return a;
  if ((fn === "add" || fn === "sub") && !isFloat(a.dtype) && scalarOf(b) === 0 && kept(a)) return a;
  if (fn === "mul" && scalarOf(a) === 1 && kept(b)) return b;
  if (fn === "select" && scalarOf(a) !== undefined && kept(operands[scalarOf(a) ? 1 : 2]))
    return operands[scalarOf(a) ? 1 : 2];

  // What is repeated is computed once, and repeated afterwards.
  const sources = operands.map(beforeBroadcast);
  if (sources.every((source, index) => source === operands[index])) return undefined;
  const shapes = sources.map((source) => source.shape);
  const shape = type.shape.map((each, axis) =>
    shapes.some((own) => (own.at(axis - type.shape.length) ?? 1) !== 1) ? each : 1,
  );
  return emit(a.graph, { kind: "broadcast" }, [emit(a.graph, operation, sources, { ...type, shape })], type);
}

function simplify(graph: Graph, operation: Operation, operands: readonly Value[], type: TensorType): Value | undefined {
  const [operand] = operands;
  const inner = operand?.node.operation;
  const keepsShape = (): boolean => size.sameShape(operand.shape, type.shape);
  switch (operation.kind) {
    case "sizes":
      return size.isStatic(operation.elements)
        ? constant(graph, type.dtype, type.shape as number[], operation.elements)
        : undefined;
    case "elementwise":
      return simplifyElementwise(operation, operands, type);
    case "reshape":
    case "broadcast":
      if (keepsShape()) return operand;
      return inner.kind === operation.kind ? emit(graph, operation, operand.node.operands, type) : undefined;
    case "transpose": {
      const { shape } = operand;
      if (inner.kind === "transpose") {
        const permutation = operation.permutation.map((axis) => inner.permutation[axis]);
        return emit(graph, { kind: "transpose", permutation }, operand.node.operands, type);
      }
      const moved = operation.permutation.filter((axis) => shape[axis] !== 1);
      const keepsOrder = moved.every((axis, index) => index === 0 || axis > moved[index - 1]);
      return keepsOrder ? emit(graph, { kind: "reshape" }, operands, type) : undefined;
    }
    case "slice": {
      if (keepsShape() && operation.steps.every((step) => step === 1)) return operand;
      if (inner.kind !== "slice") return undefined;
      const starts = operation.starts.map((start, axis) =>
        size.add(inner.starts[axis], size.mul(start, inner.steps[axis])),
      );
      const steps = operation.steps.map((step, axis) => size.mul(step, inner.steps[axis]));
      return emit(graph, { kind: "slice", starts, steps }, operand.node.operands, type);
    }
    case "insert":
      if (operands[1].shape.includes(0)) return operand;
      return size.sameShape(operands[1].shape, type.shape) ? operands[1] : undefined;
    case "concat": {
      const parts = operands.filter((part) => part.shape[operation.axis] !== 0);
      if (parts.length <= 1) return parts[0] ?? operand;
      return parts.length < operands.length ? emit(graph, operation, parts, type) : undefined;
    }
    case "reduce":
      return keepsShape() ? operand : undefined;
    default:
      return undefined;
  }
}

function resolveAttributes(graph: Graph, operation: Operation): Operation {
  const resolve = (sizes: readonly Size[]): Size[] => sizes.map((each) => graph.resolve(each));
  if (operation.kind === "sizes") return { ...operation, elements: resolve(operation.elements) };
  if (operation.kind === "slice")
    return { ...operation, starts: resolve(operation.starts), steps: resolve(operation.steps) };
  return operation.kind === "insert" ? { ...operation, starts: resolve(operation.starts) } : operation;
}

/** Two checks of one condition are the same, whatever they would say. */
function keyOfNode(operation: Operation, operands: readonly Value[], types: readonly TensorType[]): string {
  const attributes = JSON.stringify(operation, (name, value: unknown) => {
    if (name === "failure" || name === "symbols") return undefined;
    if (name === "kernel") return (operation as OperationOf<"kernel">).kernel.symbol;
    return (value as Partial<Formula> | null)?.terms ? (value as Formula).key : value;
  });
  const results = types.map(({ dtype, shape }) => `${dtype} ${shape.map(keyOf).join()}`);
  return `${attributes} ${operands.map(({ node, index }) => `${node.id}.${index}`).join()} ${results.join()}`;
}

/** Adds a node as it is given, unless this block or one around it has the same. */
export function emitNode(
  graph: Graph,
  operation: Operation,
  operands: readonly Value[],
  types: readonly TensorType[],
  isUnique: boolean = "blocks" in operation,
): Node {
  const key = isUnique ? undefined : keyOfNode(operation, operands, types);
  for (let block: Block | undefined = graph.block; block && key; block = block.parent) {
    const known = block.known.get(key);
    if (known) return known;
  }
  const isConstant = isFoldable(operation, operands, types);
  const node = new Node(graph, graph.nextId(), operation, operands, types, graph.origins, isConstant);
  graph.block.nodes.push(node);
  if (key) graph.block.known.set(key, node);
  return node;
}

/** Adds an operation with one result, or finds a simpler way to that result. */
export function emit(graph: Graph, given: Operation, operands: readonly Value[], { dtype, shape }: TensorType): Value {
  const type = { dtype, shape: shape.map((each) => graph.resolve(each)) };
  const operation = resolveAttributes(graph, given);
  return (
    simplify(graph, operation, operands, type) ??
    foldOnHost(graph, operation, operands, type) ??
    emitNode(graph, operation, operands, [type]).results[0]
  );
}
