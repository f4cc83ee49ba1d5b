import { type Formula, formula, type Operation, type Scalar } from "./operation.ts";

const UNARY_32 = "i32 > i32";
const BINARY_32 = "i32 i32 > i32";
const UNARY_64 = "i64 > i64";
const BINARY_64 = "i64 i64 > i64";
const SHIFT_64 = "i64 i32 > i64";
const COMPARE_64 = "i64 i64 > i32";
const DIVIDES = { fails: true };

/** Unsigned order. Flipping the sign bits keeps both sides small integers, which `>>> 0` would not. */
function below(a: string | Scalar, b: string | Scalar): string {
  return `(${a}^-2147483648)<(${b}^-2147483648)`;
}

function less64(a: Scalar, b: Scalar): string {
  return `(${a.high}===${b.high}?${below(a.low, b.low)}:${a.high}<${b.high})`;
}

function below64(a: Scalar, b: Scalar): string {
  return `(${a.high}===${b.high}?${below(a.low, b.low)}:${below(a.high, b.high)})`;
}

/** The bits of one of two 64-bit values. */
export function choose64(condition: string, a: Scalar, b: Scalar): string[] {
  return [`(y=${condition})?${a.low}:${b.low}`, `y?${a.high}:${b.high}`];
}

function bitwise64(operator: string): Formula {
  return (a, b) => [`${a.low}${operator}${b.low}`, `${a.high}${operator}${b.high}`];
}

export const INTEGER_OPERATIONS: readonly Operation[] = [
  formula(0x22, "add.i32", BINARY_32, (a, b) => `${a}+${b}|0`),
  formula(0x23, "sub.i32", BINARY_32, (a, b) => `${a}-${b}|0`),
  formula(0x24, "mul.i32", BINARY_32, (a, b) => `imul(${a},${b})`),
  formula(0x25, "div.i32.s", BINARY_32, (a, b) => `${a}/divisor(${b})|0`, DIVIDES),
  formula(0x26, "div.i32.u", BINARY_32, (a, b) => `(${a}>>>0)/(divisor(${b})>>>0)|0`, DIVIDES),
  formula(0x27, "rem.i32.s", BINARY_32, (a, b) => `${a}%divisor(${b})|0`, DIVIDES),
  formula(0x28, "rem.i32.u", BINARY_32, (a, b) => `(${a}>>>0)%(divisor(${b})>>>0)|0`, DIVIDES),
  formula(0x29, "fma.i32", "i32 i32 i32 > i32", (a, b, c) => `imul(${a},${b})+${c}|0`),
  formula(0x77, "abs.i32", UNARY_32, (a) => `${a}<0?0-${a}|0:${a}`),
  formula(0x7a, "min.i32.s", BINARY_32, (a, b) => `${a}<${b}?${a}:${b}`),
  formula(0x7b, "min.i32.u", BINARY_32, (a, b) => `${below(a, b)}?${a}:${b}`),
  formula(0x7c, "max.i32.s", BINARY_32, (a, b) => `${a}<${b}?${b}:${a}`),
  formula(0x7d, "max.i32.u", BINARY_32, (a, b) => `${below(a, b)}?${b}:${a}`),
  formula(0x32, "not.i32", UNARY_32, (a) => `~${a}`),
  formula(0x33, "and.i32", BINARY_32, (a, b) => `${a}&${b}`),
  formula(0x34, "or.i32", BINARY_32, (a, b) => `${a}|${b}`),
  formula(0x35, "xor.i32", BINARY_32, (a, b) => `${a}^${b}`),
  formula(0x75, "ctlz.i32", UNARY_32, (a) => `Math.clz32(${a})`),
  formula(0x3a, "shl.i32", BINARY_32, (a, b) => `${a}<<${b}`),
  formula(0x3b, "shr.i32.s", BINARY_32, (a, b) => `${a}>>${b}`),
  formula(0x3c, "shr.i32.u", BINARY_32, (a, b) => `${a}>>>${b}|0`),

  formula(0x2a, "add.i64", BINARY_64, (a, b) => [
    `${a.low}+${b.low}|0`,
    `${a.high}+${b.high}+(${below("x", a.low)}?1:0)|0`,
  ]),
  formula(0x2b, "sub.i64", BINARY_64, (a, b) => [
    `${a.low}-${b.low}|0`,
    `${a.high}-${b.high}-(${below(a.low, b.low)}?1:0)|0`,
  ]),
  formula(0x2c, "mul.i64", BINARY_64, (a, b) => [`imul(${a.low},${b.low})`, `productHigh(${a},${b})`]),
  formula(0x2d, "div.i64.s", BINARY_64, (a, b) => `quotient64(${a},${b},true)`, DIVIDES),
  formula(0x2e, "div.i64.u", BINARY_64, (a, b) => `quotient64(${a},${b},false)`, DIVIDES),
  formula(0x2f, "rem.i64.s", BINARY_64, (a, b) => `remainder64(${a},${b},true)`, DIVIDES),
  formula(0x30, "rem.i64.u", BINARY_64, (a, b) => `remainder64(${a},${b},false)`, DIVIDES),
  formula(0x31, "fma.i64", "i64 i64 i64 > i64", (a, b, c) => [
    `imul(${a.low},${b.low})+${c.low}|0`,
    `productHigh(${a},${b})+${c.high}+(${below("x", c.low)}?1:0)|0`,
  ]),
  formula(0x78, "abs.i64", UNARY_64, ({ low, high }) => [
    `${high}<0?0-${low}|0:${low}`,
    `${high}<0?~${high}+(${low}===0?1:0)|0:${high}`,
  ]),
  formula(0x7e, "min.i64.s", BINARY_64, (a, b) => choose64(less64(a, b), a, b)),
  formula(0x7f, "min.i64.u", BINARY_64, (a, b) => choose64(below64(a, b), a, b)),
  formula(0x80, "max.i64.s", BINARY_64, (a, b) => choose64(less64(a, b), b, a)),
  formula(0x81, "max.i64.u", BINARY_64, (a, b) => choose64(below64(a, b), b, a)),
  formula(0x36, "not.i64", UNARY_64, (a) => [`~${a.low}`, `~${a.high}`]),
  formula(0x37, "and.i64", BINARY_64, bitwise64("&")),
  formula(0x38, "or.i64", BINARY_64, bitwise64("|")),
  formula(0x39, "xor.i64", BINARY_64, bitwise64("^")),
  formula(0x76, "ctlz.i64", UNARY_64, (a) => [`${a.high}===0?32+Math.clz32(${a.low}):Math.clz32(${a.high})`, 0]),
  formula(0x3d, "shl.i64", SHIFT_64, (a, b) => [`${b}&32?0:${a.low}<<${b}`, `shiftedLeftHigh(${a},${b})`]),
  formula(0x3e, "shr.i64.s", SHIFT_64, (a, b) => [
    `${b}&32?${a.high}>>${b}:shiftedRightLow(${a},${b})`,
    `${a.high}>>(${b}&32?31:${b})`,
  ]),
  formula(0x3f, "shr.i64.u", SHIFT_64, (a, b) => [
    `${b}&32?${a.high}>>>${b}|0:shiftedRightLow(${a},${b})`,
    `${b}&32?0:${a.high}>>>${b}|0`,
  ]),

  formula(0x40, "trunc.i32.i8", UNARY_32, (a) => `${a}&255`),
  formula(0x41, "trunc.i32.i16", UNARY_32, (a) => `${a}&65535`),
  formula(0x42, "trunc.i64.i32", "i64 > i32", (a) => a.low),
  formula(0x43, "ext.i8.i32.s", UNARY_32, (a) => `${a}<<24>>24`),
  formula(0x44, "ext.i8.i32.u", UNARY_32, (a) => `${a}&255`),
  formula(0x45, "ext.i16.i32.s", UNARY_32, (a) => `${a}<<16>>16`),
  formula(0x46, "ext.i16.i32.u", UNARY_32, (a) => `${a}&65535`),
  formula(0x47, "ext.i32.i64.s", "i32 > i64", (a) => [a.low, "x>>31"]),
  formula(0x48, "ext.i32.i64.u", "i32 > i64", (a) => [a.low, 0]),

  formula(0x49, "cmp.eq.i32", BINARY_32, (a, b) => `${a}===${b}?1:0`),
  formula(0x4a, "cmp.ne.i32", BINARY_32, (a, b) => `${a}!==${b}?1:0`),
  formula(0x4b, "cmp.lt.i32.s", BINARY_32, (a, b) => `${a}<${b}?1:0`),
  formula(0x4c, "cmp.lt.i32.u", BINARY_32, (a, b) => `${below(a, b)}?1:0`),
  formula(0x4d, "cmp.nz.i32", UNARY_32, (a) => `${a}!==0?1:0`),
  formula(0x4e, "cmp.eq.i64", COMPARE_64, (a, b) => `${a.low}===${b.low}&&${a.high}===${b.high}?1:0`),
  formula(0x4f, "cmp.ne.i64", COMPARE_64, (a, b) => `${a.low}===${b.low}&&${a.high}===${b.high}?0:1`),
  formula(0x50, "cmp.lt.i64.s", COMPARE_64, (a, b) => `${less64(a, b)}?1:0`),
  formula(0x51, "cmp.lt.i64.u", COMPARE_64, (a, b) => `${below64(a, b)}?1:0`),
  formula(0x52, "cmp.nz.i64", "i64 > i32", (a) => `(${a.low}|${a.high})!==0?1:0`),
];
