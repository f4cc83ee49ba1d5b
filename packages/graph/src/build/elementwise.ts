import { bitsOf, type DType, isFloat, isHalf, type Scalar } from "../dtype.ts";
import { scalarOf } from "../evaluate.ts";
import { Value } from "../graph.ts";
import { type FloatFunction, MEANINGS, type ScalarFunction } from "../scalar-functions.ts";
import type { Formula } from "../sizes/formula.ts";
import { checkBroadcastShapes, invalid } from "./checks.ts";
import { emit } from "./emit.ts";
import { checkSameType, repeatTo } from "./layout.ts";
import { scalar } from "./sources.ts";

/** A number or a size takes the element type of the tensor beside it. */
export type Operand = Value | Scalar | Formula;

const COMPARISONS: readonly ScalarFunction[] = ["equal", "less", "lessOrEqual"];

/** Broadcasts the values to each other. Axes whose size is the number 1 stay so, as operations repeat those themselves. */
export function align(values: readonly Value[]): { operands: Value[]; shape: Value["shape"] } {
  const shape = checkBroadcastShapes(
    values[0].graph,
    values.map((value) => value.shape),
  );
  const operands = values.map((value) =>
    repeatTo(
      value,
      value.shape.map((own, axis) => (own === 1 ? 1 : shape[shape.length - value.rank + axis])),
    ),
  );
  return { operands, shape };
}

function apply(fn: ScalarFunction, given: readonly Operand[], condition?: Value): Value {
  const like = given.find((operand) => operand instanceof Value);
  if (!like) throw invalid(`${fn} needs a tensor among its operands`);
  const { graph, dtype } = like;
  const values = given.map((operand) => (operand instanceof Value ? operand : scalar(graph, dtype, operand)));
  checkSameType(values);
  if (!MEANINGS[fn][isFloat(dtype) ? "float" : "integer"]) throw invalid(`${fn} does not take ${dtype}`);
  const { operands, shape } = align(condition ? [condition, ...values] : values);
  return emit(graph, { kind: "elementwise", fn }, operands, { dtype: COMPARISONS.includes(fn) ? "i1" : dtype, shape });
}

type Binary = (a: Operand, b: Operand) => Value;
const binary =
  (fn: ScalarFunction): Binary =>
  (a, b) =>
    apply(fn, [a, b]);

export const add: Binary = binary("add");
export const sub: Binary = binary("sub");
export const mul: Binary = binary("mul");
/** Integers round towards zero, and take a divisor of 0 for 1. */
export const div: Binary = binary("div");
/** Has the sign of the dividend. */
export const rem: Binary = binary("rem");
export const max: Binary = binary("max");
export const min: Binary = binary("min");
export const and: Binary = binary("and");
export const or: Binary = binary("or");
export const xor: Binary = binary("xor");
export const shiftLeft: Binary = binary("shiftLeft");
export const shiftRight: Binary = binary("shiftRight");
export const equal: Binary = binary("equal");
export const less: Binary = binary("less");
export const lessOrEqual: Binary = binary("lessOrEqual");
export const greater: Binary = (a, b) => less(b, a);
export const greaterOrEqual: Binary = (a, b) => lessOrEqual(b, a);

export const math = (fn: FloatFunction, x: Value): Value => apply(fn, [x]);
export const neg = (x: Value): Value => apply("neg", [x]);
export const abs = (x: Value): Value => apply("abs", [x]);
/** Of each bit. */
export const not = (x: Value): Value => xor(x, -1n);
export const isNaN = (x: Value): Value => not(equal(x, x));
export const clamp = (x: Value, low: Operand, high: Operand): Value => min(max(x, low), high);

/** Of floats. Small whole powers become products, so that every spelling of a square is one. */
export function pow(base: Value, exponent: Operand): Value {
  const isPlain = !(exponent instanceof Value) || exponent.rank <= base.rank;
  const power = exponent instanceof Value ? scalarOf(exponent) : exponent;
  if (isPlain && (power === 1 || power === 2 || power === 3))
    return power === 1 ? base : mul(pow(base, power - 1), base);
  return apply("pow", [base, exponent]);
}

export function select(condition: Value, a: Operand, b: Operand): Value {
  if (condition.dtype !== "i1") throw invalid(`a condition must hold booleans, but holds ${condition.dtype}`);
  return apply("select", [a, b], condition);
}

export function cast(x: Value, dtype: DType): Value {
  return emit(x.graph, { kind: "elementwise", fn: "cast" }, [x], { dtype, shape: x.shape });
}

/** A cast that the model asks for. Two in a row, to half precision and back, are sure to round. */
export function statedCast(x: Value, dtype: DType): Value {
  if (!isHalf(x.dtype) && !isHalf(dtype)) return cast(x, dtype);
  return emit(x.graph, { kind: "elementwise", fn: "cast", isStated: true }, [x], { dtype, shape: x.shape });
}

/** The same bits, as another type of that width. */
export function bitcast(x: Value, dtype: DType): Value {
  if (bitsOf(dtype) !== bitsOf(x.dtype)) throw invalid(`the bits of ${x.dtype} cannot be taken for ${dtype}`);
  if (dtype === x.dtype || (!isFloat(dtype) && !isFloat(x.dtype))) return cast(x, dtype);
  return emit(x.graph, { kind: "elementwise", fn: "bitcast" }, [x], { dtype, shape: x.shape });
}

/** Half precision becomes f32, in which sums are taken. */
export const widen = (x: Value): Value => (isHalf(x.dtype) ? cast(x, "f32") : x);
