// Keeps the values between two steps of a model in half precision in f32, for which the kernels are. Constants stay as they
// are stored. A cast to half precision comes after each step, and is dropped where only wider steps follow.
import { cast } from "../build/elementwise.ts";
import { emit } from "../build/emit.ts";
import { isHalf } from "../dtype.ts";
import { isMove } from "../evaluate.ts";
import type { Graph, Value } from "../graph.ts";
import { rewrite } from "./rewrite.ts";

const isStatedCast = ({ node: { operation } }: Value): boolean =>
  operation.kind === "elementwise" && operation.isStated === true;

function beforeRounding(value: Value): Value | undefined {
  const { operation, operands } = value.node;
  const isCast = operation.kind === "elementwise" && operation.fn === "cast";
  return isCast && isHalf(value.dtype) && operands[0].dtype === "f32" && !value.isConstant ? operands[0] : undefined;
}

const widened = (value: Value): Value => (isHalf(value.dtype) ? (beforeRounding(value) ?? cast(value, "f32")) : value);

export function widenHalves(graph: Graph): void {
  rewrite(graph, ({ operation, operands: old, results: [result] }, pass) => {
    const operands = old.map(pass.map);
    const halves = operands.filter(({ dtype }) => isHalf(dtype));
    if (result.isConstant || halves.length === 0) return undefined;
    if (operation.kind === "elementwise") {
      // A model that casts there and back wants the rounding.
      if (operation.fn === "bitcast" || (isStatedCast(result) && isStatedCast(old[0]))) return undefined;
    } else if (!isMove(operation) || !halves.some(beforeRounding)) {
      return undefined;
    } else if (!halves.every((each) => each.isConstant || beforeRounding(each))) {
      // A cache that is passed in and out again is moved as it is.
      return undefined;
    }
    const type = { dtype: isHalf(result.dtype) ? ("f32" as const) : result.dtype, shape: result.shape };
    return cast(emit(graph, operation, operands.map(widened), type), result.dtype);
  });
}
