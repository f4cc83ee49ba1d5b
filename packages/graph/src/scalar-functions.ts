// What elementwise operations compute, for folding: on floats, on integers, and on sizes.
import { roundHalfToEven } from "./dtype.ts";
import type { Size } from "./sizes/formula.ts";
import * as size from "./sizes/index.ts";

export type FloatFunction =
  | "exp"
  | "expm1"
  | "log"
  | "log1p"
  | "sqrt"
  | "erf"
  | "sigmoid"
  | "floor"
  | "ceil"
  | "round"
  | "sin"
  | "cos"
  | "tan"
  | "asin"
  | "acos"
  | "atan"
  | "sinh"
  | "cosh"
  | "tanh"
  | "asinh"
  | "acosh"
  | "atanh";

/** `div` and `rem` round towards zero. `round` takes halves to even. `max` and `min` give NaN for a NaN. */
export type ScalarFunction =
  | FloatFunction
  | "cast"
  | "bitcast"
  | "neg"
  | "abs"
  | "add"
  | "sub"
  | "mul"
  | "div"
  | "rem"
  | "pow"
  | "max"
  | "min"
  | "and"
  | "or"
  | "xor"
  | "shiftLeft"
  | "shiftRight"
  | "equal"
  | "less"
  | "lessOrEqual"
  | "select";

interface Meaning {
  float?(a: number, b: number, c: number): number;
  integer?(a: bigint, b: bigint, c: bigint): bigint;
  /** Undefined where the result is no size that can be written down. */
  size?(a: Size, b: Size, c: Size): Size | undefined;
}

/** A series with no cancellation, which is exact to the last digits of a double. */
function erf(x: number): number {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = 0;
  for (let term = x, n = 3; sum + term !== sum; term *= (2 * x * x) / n, n += 2) sum += term;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

function truncatedQuotient(a: Size, b: Size): Size | undefined {
  if (size.lowerBound(b) < 1) return undefined;
  return size.select(size.isNegative(a), size.sub(0, size.divPositive(size.sub(0, a), b)), size.divPositive(a, b));
}

function remainder(a: Size, b: Size): Size | undefined {
  const quotient = truncatedQuotient(a, b);
  return quotient === undefined ? undefined : size.sub(a, size.mul(quotient, b));
}

const isTruth = (value: Size): boolean => size.lowerBound(value) >= 0 && size.upperBound(value) <= 1;
const onTruths =
  (fn: (a: Size, b: Size) => Size): Meaning["size"] =>
  (a, b) =>
    isTruth(a) && isTruth(b) ? fn(a, b) : undefined;
const isShift = (count: bigint): boolean => count >= 0n && count < 64n;

export const MEANINGS: Readonly<Record<ScalarFunction, Meaning>> = {
  exp: { float: Math.exp },
  expm1: { float: Math.expm1 },
  log: { float: Math.log },
  log1p: { float: Math.log1p },
  sqrt: { float: Math.sqrt },
  erf: { float: erf },
  sigmoid: { float: (a) => 1 / (1 + Math.exp(-a)) },
  floor: { float: Math.floor },
  ceil: { float: Math.ceil },
  round: { float: roundHalfToEven },
  sin: { float: Math.sin },
  cos: { float: Math.cos },
  tan: { float: Math.tan },
  asin: { float: Math.asin },
  acos: { float: Math.acos },
  atan: { float: Math.atan },
  sinh: { float: Math.sinh },
  cosh: { float: Math.cosh },
  tanh: { float: Math.tanh },
  asinh: { float: Math.asinh },
  acosh: { float: Math.acosh },
  atanh: { float: Math.atanh },
  cast: { float: (a) => a, integer: (a) => a, size: (a) => a },
  bitcast: {},
  neg: { float: (a) => -a, integer: (a) => -a, size: (a) => size.sub(0, a) },
  abs: { float: Math.abs, integer: (a) => (a < 0n ? -a : a), size: (a) => size.max(a, size.sub(0, a)) },
  add: { float: (a, b) => a + b, integer: (a, b) => a + b, size: size.add },
  sub: { float: (a, b) => a - b, integer: (a, b) => a - b, size: size.sub },
  mul: { float: (a, b) => a * b, integer: (a, b) => a * b, size: size.mul },
  div: { float: (a, b) => a / b, integer: (a, b) => a / (b || 1n), size: truncatedQuotient },
  rem: { float: (a, b) => a % b, integer: (a, b) => a % (b || 1n), size: remainder },
  pow: { float: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b) },
  max: { float: (a, b) => Math.max(a, b), integer: (a, b) => (a > b ? a : b), size: size.max },
  min: { float: (a, b) => Math.min(a, b), integer: (a, b) => (a < b ? a : b), size: size.min },
  and: { integer: (a, b) => a & b, size: onTruths(size.and) },
  or: { integer: (a, b) => a | b, size: onTruths(size.or) },
  xor: { integer: (a, b) => a ^ b, size: onTruths((a, b) => size.not(size.equal(a, b))) },
  shiftLeft: { integer: (a, b) => (isShift(b) ? a << b : 0n) },
  shiftRight: { integer: (a, b) => a >> (isShift(b) ? b : 64n) },
  equal: { float: (a, b) => Number(a === b), integer: (a, b) => BigInt(a === b), size: size.equal },
  less: { float: (a, b) => Number(a < b), integer: (a, b) => BigInt(a < b), size: size.less },
  lessOrEqual: { float: (a, b) => Number(a <= b), integer: (a, b) => BigInt(a <= b), size: size.atMost },
  select: { float: (a, b, c) => (a ? b : c), integer: (a, b, c) => (a ? b : c), size: size.select },
};
