// What follows a product or a convolution, and can be done with it: a scale and a bias, an activation, a residual.
import { Activation, type EndingScalar, Residual } from "@rt/kernels/internal";
import { add, div, mul, sub } from "../build/elementwise.ts";
import { withoutOnes } from "../build/emit.ts";
import { repeatTo, reshape } from "../build/layout.ts";
import { scalar } from "../build/sources.ts";
import { numbersOf } from "../evaluate.ts";
import type { Origin, Value } from "../graph.ts";
import type { Pass } from "../passes/rewrite.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { type ActivationChoice, matchActivation } from "./activations.ts";
import { functionOf, otherOperand, soleUse } from "./match.ts";

export interface Ending extends ActivationChoice {
  /** The value that the product comes to with this ending. */
  readonly result: Value;
  /** Constant vectors, with an element for each column or one for all. The scale is for the weights. */
  readonly scale?: Value;
  readonly bias?: Value;
  readonly residual?: Value;
  readonly residualMode: Residual;
}

/** Whether a tensor's last axis, but for those of size 1, is that of the product's columns. */
export function endsWithColumns(value: Value, columns: Size): boolean {
  return columns === 1 || size.same(withoutOnes(value.shape).at(-1) ?? 1, columns);
}

/** Whether an operand differs only from column to column of `result`. */
export function isPerColumn(operand: Value, result: Value, columns: Size): boolean {
  const last = result.shape.findLastIndex((each) => each !== 1) - result.rank + operand.rank;
  return operand.shape.every((each, axis) => each === 1 || (axis === last && columns !== 1));
}

/** Such a constant, as a vector. */
export function columnConstant(operand: Value, result: Value, columns: Size): Value | undefined {
  if (!operand.isConstant || !isPerColumn(operand, result, columns)) return undefined;
  return numbersOf(operand)?.every(Number.isFinite) ? reshape(operand, [size.product(operand.shape)]) : undefined;
}

function withAffineStep(ending: Ending, result: Value, columns: Size, takesScale: boolean): Ending | undefined {
  const fn = functionOf(result);
  const [first, second] = result.node.operands;
  const other =
    fn === "add" || fn === "mul"
      ? otherOperand(fn, result, ending.result)
      : first === ending.result
        ? second
        : undefined;
  const vector = fn && other && columnConstant(other, result, columns);
  if (!vector) return undefined;
  const { scale = scalar(result.graph, "f32", 1), bias } = ending;
  if (fn === "add") return { ...ending, result, bias: bias ? add(bias, vector) : vector };
  if (fn === "sub") return { ...ending, result, bias: sub(bias ?? 0, vector) };
  const apply = fn === "mul" ? mul : fn === "div" && !numbersOf(vector)?.includes(0) ? div : undefined;
  return apply && takesScale
    ? { ...ending, result, scale: apply(scale, vector), bias: bias && apply(bias, vector) }
    : undefined;
}

function extend(ending: Ending, columns: Size, takesScale: boolean, pass: Pass): Ending | undefined {
  const { activation, residual } = ending;
  const result = soleUse(ending.result, pass);
  if (result?.node.operation.kind === "reshape")
    return endsWithColumns(result, columns) ? { ...ending, result } : undefined;
  if (result && size.sameShape(result.shape, ending.result.shape) && !residual) {
    const affine = activation === Activation.none ? withAffineStep(ending, result, columns, takesScale) : undefined;
    if (affine) return affine;
    const other = otherOperand("add", result, ending.result);
    const residualMode = activation === Activation.none ? Residual.beforeActivation : Residual.afterActivation;
    if (other && size.sameShape(withoutOnes(other.shape), withoutOnes(result.shape)))
      return { ...ending, result, residual: other, residualMode };
  }
  const found = activation === Activation.none ? matchActivation(ending.result, pass) : undefined;
  return found && { ...ending, ...found };
}

/** Each ending that a product can have, from none to the longest. `takesScale` says whether its weights may be scaled. */
export function endingsOf(
  product: Value,
  takesScale: boolean,
  pass: Pass,
  columns: Size = product.shape[product.rank - 1],
): Ending[] {
  const endings: Ending[] = [];
  let ending: Ending | undefined = {
    result: product,
    activation: Activation.none,
    alpha: 0,
    beta: 0,
    residualMode: Residual.none,
  };
  for (; ending; ending = extend(ending, columns, takesScale, pass)) endings.push(ending);
  return endings;
}

export interface EndingOperands {
  readonly scale?: Value;
  readonly tensors: Record<"bias" | "residual", Value | undefined>;
  readonly scalars: Record<EndingScalar, number | boolean>;
}

/**
 * Builds a product with each of its endings, where that ends. Those that nothing uses are dropped later. Two products may
 * meet in one sum: then the first takes it, and the second stops short of it.
 */
export function fuseEndings(
  product: Value,
  takesScale: boolean,
  pass: Pass,
  build: (operands: EndingOperands) => Value,
  {
    columns = product.shape[product.rank - 1],
    origins = product.node.origins,
  }: { columns?: Size; origins?: readonly Origin[] } = {},
): Value {
  function buildWith({ result, scale, bias, residual, ...scalars }: Ending): Value {
    product.graph.origins = [...new Set([...origins, ...result.node.origins])];
    const tensors = { bias: bias && repeatTo(bias, [columns]), residual: residual && pass.map(residual) };
    return reshape(build({ scale, tensors, scalars: { ...scalars, hasBias: bias !== undefined } }), result.shape);
  }
  const [none, ...longer] = endingsOf(product, takesScale, pass, columns);
  for (const ending of longer) pass.claim(ending.result, () => buildWith(ending));
  return buildWith(none);
}
