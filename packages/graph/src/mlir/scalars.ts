// Elementwise functions, in the arith and math dialects.
import { bitsOf, type DType, isFloat, isHalf, isUnsigned } from "../dtype.ts";
import type { ScalarFunction } from "../scalar-functions.ts";
import type { Code } from "./code.ts";
import { type Float, writeMath } from "./math.ts";
import { elementType } from "./text.ts";

type Spellings = readonly [float: string, signed?: string, unsigned?: string];

/** Those that are one operation. */
const OPERATIONS: Partial<Record<ScalarFunction, Spellings>> = {
  round: ["math.roundeven"],
  neg: ["arith.negf"],
  abs: ["math.absf", "math.absi"],
  add: ["arith.addf", "arith.addi"],
  sub: ["arith.subf", "arith.subi"],
  mul: ["arith.mulf", "arith.muli"],
  div: ["arith.divf", "arith.divsi", "arith.divui"],
  rem: ["", "arith.remsi", "arith.remui"],
  max: ["arith.maximumf", "arith.maxsi", "arith.maxui"],
  min: ["arith.minimumf", "arith.minsi", "arith.minui"],
  and: ["", "arith.andi"],
  or: ["", "arith.ori"],
  xor: ["", "arith.xori"],
  shiftLeft: ["", "arith.shli"],
  shiftRight: ["", "arith.shrsi", "arith.shrui"],
  equal: ["arith.cmpf oeq,", "arith.cmpi eq,"],
  less: ["arith.cmpf olt,", "arith.cmpi slt,", "arith.cmpi ult,"],
  lessOrEqual: ["arith.cmpf ole,", "arith.cmpi sle,", "arith.cmpi ule,"],
};

export function writeCast(code: Code, name: string, from: DType, to: DType): string {
  const convert = (operation: string): string =>
    code.define(`arith.${operation} ${name} : ${elementType(from)} to ${elementType(to)}`);
  if (elementType(from) === elementType(to)) return name;
  const isDirect = isFloat(from) && isFloat(to) && [from, to].includes("f32");
  if ((isHalf(from) || isHalf(to)) && !isDirect) return writeCast(code, writeCast(code, name, from, "f32"), "f32", to);
  if (to === "i1")
    return code.define(
      `arith.${isFloat(from) ? "cmpf une" : "cmpi ne"}, ${name}, ${code.constant(from, 0)} : ${elementType(from)}`,
    );
  const widens = bitsOf(to) > bitsOf(from);
  if (isFloat(from)) return convert(isFloat(to) ? (widens ? "extf" : "truncf") : isUnsigned(to) ? "fptoui" : "fptosi");
  if (isFloat(to)) return convert(isUnsigned(from) ? "uitofp" : "sitofp");
  return convert(widens ? (isUnsigned(from) ? "extui" : "extsi") : "trunci");
}

/** `dtype` is that of the operands, or of the two choices of a `select`. */
export function writeScalar(
  code: Code,
  fn: Exclude<ScalarFunction, "cast">,
  dtype: DType,
  operands: readonly string[],
): string {
  const type = elementType(dtype);
  if (fn === "select") return code.define(`arith.select ${operands.join(", ")} : ${type}`);
  if (isHalf(dtype)) {
    const result = writeScalar(
      code,
      fn,
      "f32",
      operands.map((operand) => writeCast(code, operand, dtype, "f32")),
    );
    return OPERATIONS[fn]?.[0].includes("cmp") ? result : writeCast(code, result, "f32", dtype);
  }
  const apply = (inner: typeof fn | "select", ...names: string[]): string => writeScalar(code, inner, dtype, names);
  const [float, signed, unsigned = signed] = OPERATIONS[fn] ?? [];
  const plain = (...names: readonly string[]): string =>
    code.define(`${isFloat(dtype) ? float : isUnsigned(dtype) ? unsigned : signed} ${names.join(", ")} : ${type}`);
  const number = (value: number): string => code.constant(dtype, BigInt(value));
  const [a, b] = operands;

  if (fn === "sigmoid") return apply("div", number(1), apply("add", number(1), apply("exp", apply("neg", a))));
  if (isFloat(dtype)) return float ? plain(...operands) : writeMath(code, fn, dtype as Float, operands);
  if (fn === "neg") return apply("sub", number(0), a);
  if (fn === "abs" && isUnsigned(dtype)) return a;
  if (fn === "div" || fn === "rem") {
    // A processor traps on a divisor of 0, and on the lowest number divided by -1.
    const safe = apply("select", apply("equal", b, number(0)), number(1), b);
    if (isUnsigned(dtype)) return plain(a, safe);
    const isMinusOne = apply("equal", b, number(-1));
    return apply(
      "select",
      isMinusOne,
      fn === "div" ? apply("neg", a) : number(0),
      plain(a, apply("select", isMinusOne, number(1), safe)),
    );
  }
  if (fn === "shiftLeft" || fn === "shiftRight") {
    const isWithin = code.define(`arith.cmpi ult, ${b}, ${number(bitsOf(dtype))} : ${type}`);
    const beyond = fn === "shiftLeft" || isUnsigned(dtype) ? number(0) : plain(a, number(bitsOf(dtype) - 1));
    return apply("select", isWithin, plain(a, b), beyond);
  }
  return plain(...operands);
}
