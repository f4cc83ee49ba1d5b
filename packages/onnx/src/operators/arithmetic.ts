import * as ops from "@rt/graph/internal";
import type { FloatFunction, Value } from "@rt/graph/internal";

import { type OnnxNode, type Operator, operator, type Operators } from "../operator.ts";

export const unary = (build: (x: Value) => Value): Operator => operator("", (node) => build(node.input(0)));
const math = (fn: FloatFunction): Operator => unary((x) => ops.math(fn, x));
const rounding = (fn: FloatFunction): Operator => unary((x) => (ops.isFloat(x.dtype) ? ops.math(fn, x) : x));
const variadic = (combine: (a: Value, b: Value) => Value): Operator =>
  operator("", (node) => node.tensors().reduce((a, b) => combine(a, b)));

/** Before opset 7, the second operand could be said to start at any axis of the first. */
function binary(build: (a: Value, b: Value, node: OnnxNode) => Value, attributes: string = ""): Operator {
  return operator(`axis broadcast ${attributes}`, (node) => {
    const [a, b] = node.tensors(2);
    const trailing =
      node.has("axis") && node.flag("broadcast") ? a.rank - b.rank - ops.checkAxis(node.int("axis"), a.rank) : 0;
    return build(a, ops.reshape(b, [...b.shape, ...Array<number>(Math.max(trailing, 0)).fill(1)]), node);
  });
}

function checkedDivisor(divisor: Value): Value {
  if (!ops.isFloat(divisor.dtype)) ops.failIf(ops.equal(divisor, 0), "INVALID_ARGUMENT", "an integer is divided by 0");
  return divisor;
}

function mod(a: Value, b: Value, node: OnnxNode): Value {
  const rest = ops.rem(a, checkedDivisor(b));
  if (node.flag("fmod") || ops.isUnsigned(a.dtype)) return rest;
  const hasOtherSign = ops.or(ops.and(ops.less(rest, 0), ops.less(0, b)), ops.and(ops.less(0, rest), ops.less(b, 0)));
  return ops.select(hasOtherSign, ops.add(rest, b), rest);
}

/** By squaring, which is exact where floats are not. */
function integerPower(base: Value, exponent: Value): Value {
  const known = ops.scalarOf(exponent);
  const bits = known !== undefined && known >= 0 ? Math.ceil(Math.log2(known + 1)) : ops.bitsOf(exponent.dtype) - 1;
  let result = ops.add(ops.mul(base, 0), ops.add(ops.mul(ops.cast(exponent, base.dtype), 0), 1));
  for (let bit = 0, square = base; bit < bits; bit++, square = ops.mul(square, square)) {
    result = ops.select(ops.cast(ops.and(ops.shiftRight(exponent, bit), 1), "i1"), ops.mul(result, square), result);
  }
  return ops.select(ops.and(ops.less(exponent, 0), ops.not(ops.equal(ops.abs(base), 1))), 0, result);
}

function pow(base: Value, exponent: Value): Value {
  if (ops.isFloat(base.dtype)) return ops.pow(base, ops.cast(exponent, base.dtype));
  if (!ops.isFloat(exponent.dtype)) return integerPower(base, exponent);
  return ops.cast(ops.pow(ops.cast(base, "f64"), ops.cast(exponent, "f64")), base.dtype);
}

export function sign(x: Value): Value {
  return ops.select(ops.less(0, x), 1, ops.isUnsigned(x.dtype) ? x : ops.select(ops.less(x, 0), -1, x));
}

export const ARITHMETIC: Operators = {
  Abs: unary(ops.abs),
  Acos: math("acos"),
  Acosh: math("acosh"),
  Add: binary(ops.add),
  And: binary(ops.and),
  Asin: math("asin"),
  Asinh: math("asinh"),
  Atan: math("atan"),
  Atanh: math("atanh"),
  BitShift: binary(
    (a, b, node) => (node.choice("direction", ["LEFT", "RIGHT"]) === "LEFT" ? ops.shiftLeft : ops.shiftRight)(a, b),
    "direction",
  ),
  BitwiseAnd: binary(ops.and),
  BitwiseNot: unary(ops.not),
  BitwiseOr: binary(ops.or),
  BitwiseXor: binary(ops.xor),
  Ceil: rounding("ceil"),
  Cos: math("cos"),
  Cosh: math("cosh"),
  Div: binary((a, b) => ops.div(a, checkedDivisor(b))),
  Equal: binary(ops.equal),
  Erf: math("erf"),
  Exp: math("exp"),
  Expm1: math("expm1"),
  Floor: rounding("floor"),
  Greater: binary(ops.greater),
  GreaterOrEqual: binary(ops.greaterOrEqual),
  IsInf: operator("detect_negative detect_positive", (node) => {
    const x = node.input(0);
    const [negative, positive] = [node.flag("detect_negative", true), node.flag("detect_positive", true)];
    return ops.or(ops.equal(x, negative ? -Infinity : NaN), ops.equal(x, positive ? Infinity : NaN));
  }),
  IsNaN: unary(ops.isNaN),
  Less: binary(ops.less),
  LessOrEqual: binary(ops.lessOrEqual),
  Log: math("log"),
  Log1p: math("log1p"),
  Max: variadic(ops.max),
  Mean: operator("", (node) =>
    ops.div(
      node.tensors().reduce((a, b) => ops.add(a, b)),
      node.inputs.length,
    ),
  ),
  Min: variadic(ops.min),
  Mod: binary(mod, "fmod"),
  Mul: binary(ops.mul),
  Neg: unary(ops.neg),
  Not: unary(ops.not),
  Or: binary(ops.or),
  Pow: binary(pow),
  Reciprocal: unary((x) => ops.div(1, x)),
  Round: rounding("round"),
  Sign: unary(sign),
  Sin: math("sin"),
  Sinh: math("sinh"),
  Sqrt: math("sqrt"),
  Sub: binary(ops.sub),
  Sum: variadic(ops.add),
  Tan: math("tan"),
  Where: operator("", (node) => ops.select(node.input(0), node.input(1), node.input(2))),
  Xor: binary(ops.xor),
};
