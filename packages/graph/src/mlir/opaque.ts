// The compiler mishandles some values that it finds to depend on no tensor in memory. These functions hide that from it.
import { axesOf } from "../build/layout.ts";
import { isFloat } from "../dtype.ts";
import { hasOneElement } from "../evaluate.ts";
import type { Value } from "../graph.ts";
import type { ScalarFunction } from "../scalar-functions.ts";
import type { Tensor } from "./code.ts";
import { writeLoopNest } from "./generic.ts";
import { writeScalar } from "./scalars.ts";
import type { FunctionWriter } from "./tensors.ts";

/** Further back, a value counts as not varying, which costs only a copy. */
const MAX_DEPTH = 8;

/** These may give a constant where an operand is none. So may most functions of integers, as in `x * 0` and `x - x`. */
const MAY_FOLD: readonly ScalarFunction[] = ["select", "pow", "max", "min"];

/** Whether a value surely depends on memory that the compiler cannot see. */
function varies(code: FunctionWriter, value: Value, depth: number): boolean {
  if (depth > MAX_DEPTH || hasOneElement(value.shape)) return false;
  if (code.isStored(value)) return code.isWeight(value);
  const { operation, operands, graph } = value.node;
  const anyVaries = (): boolean => operands.some((operand) => varies(code, operand, depth + 1));
  switch (operation.kind) {
    case "parameter":
      return graph.body.parameters.includes(value);
    case "kernel":
    case "scan":
    case "matmul":
    case "conv":
    case "pool":
      return true;
    case "reduce":
    case "reshape":
    case "transpose":
    case "broadcast":
    case "slice":
    case "concat":
    case "insert":
      return anyVaries();
    case "elementwise":
      return (operation.fn === "cast" || (isFloat(value.dtype) && !MAY_FOLD.includes(operation.fn))) && anyVaries();
    default:
      return false;
  }
}

/**
 * The tensors of the factors of a sum's terms. Where the compiler proves all terms equal, it uses one for a whole vector of
 * them. It does not see through a copy.
 */
export function writeFactors(code: FunctionWriter, factors: readonly Value[]): Tensor[] {
  const tensors = factors.map((factor) => code.tensor(factor));
  return factors.some((factor) => varies(code, factor, 0)) ? tensors : tensors.with(0, code.copy(tensors[0]));
}

/** Whether a value comes by a branch or was written in place, and so is never computed twice. */
function isInMemory({ node: { operation, operands } }: Value): boolean {
  if (operation.kind === "reshape") return isInMemory(operands[0]);
  return ["parameter", "if", "loop", "insert", "scatter", "concat"].includes(operation.kind);
}

/**
 * The tensor of a value that a step overwrites. The compiler copies a result that needs no memory by computing it twice, and
 * then merges the two, so that its other users see the change. A choice by a condition of its own is merged with nothing.
 */
export function writeTarget(code: FunctionWriter, value: Value): Tensor {
  const isFill = code.hostScalar(value) !== undefined;
  if (isFill || isInMemory(value) || code.isStored(value) || varies(code, value, 0)) return code.tensor(value);
  const { dtype, shape, rank } = value;
  const always = code.define(`util.optimization_barrier ${code.constant("i1", 1)} : i1`);
  return writeLoopNest(code, {
    loops: shape,
    inputs: [{ source: value, axes: axesOf(rank) }],
    dtype,
    resultAxes: axesOf(rank),
    body: ([element]) => writeScalar(code, "select", dtype, [always, element, code.constant(dtype, 0)]),
  });
}
