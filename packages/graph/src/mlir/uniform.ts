// Where the compiler proves that the terms of a sum or product are all equal, it uses one for a whole vector of them.
import { isFloat } from "../dtype.ts";
import { hasOneElement } from "../evaluate.ts";
import type { Value } from "../graph.ts";
import type { ScalarFunction } from "../scalar-functions.ts";
import type { Tensor } from "./code.ts";
import type { FunctionWriter } from "./tensors.ts";

/** Further back, a value counts as uniform, which costs only a fusion. */
const MAX_DEPTH = 8;

/** These may give a constant where an operand is none. So may most functions of integers, as in `x * 0` and `x - x`. */
const MAY_FOLD: readonly ScalarFunction[] = ["select", "pow", "max", "min"];

function varies(code: FunctionWriter, value: Value, depth: number): boolean {
  if (depth > MAX_DEPTH || hasOneElement(value.shape)) return false;
  if (code.isStored(value)) return code.isWeight(value);
  const { operation, operands, graph } = value.node;
  const anyVaries = (): boolean => operands.some((operand) => varies(code, operand, depth + 1));
  switch (operation.kind) {
    case "parameter":
      return graph.body.parameters.includes(value);
    case "iota":
    case "kernel":
    case "reduce":
    case "scan":
    case "matmul":
    case "conv":
    case "pool":
      return true;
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

/** The tensors of the factors of each term. Where all may be uniform, the first is a copy, which the compiler does not see through. */
export function writeFactors(code: FunctionWriter, factors: readonly Value[]): Tensor[] {
  const tensors = factors.map((factor) => code.tensor(factor));
  return factors.some((factor) => varies(code, factor, 0)) ? tensors : tensors.with(0, code.copy(tensors[0]));
}
