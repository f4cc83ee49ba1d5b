import { choose64 } from "./integer.ts";
import { type Formula, formula, type Operation, type Scalar } from "./operation.ts";

/** The prefix bytes of the two extensions, in place for an operation's code. */
export const F32 = 0xe000;
export const F64 = 0xe100;

/** Its opcode in each extension, its name and layout with T for the type, and its formula for each type. */
type Row = readonly [f32: number, f64: number, name: string, layout: string, compute: Formula, computeF64?: Formula];

const UNARY = "T > T";
const BINARY = "T T > T";
const COMPARE = "T T > i32";

/** A function is computed in double precision, and the store in the result register rounds it. */
function calling(name: string): Formula {
  return (...operands) => `${name}(${operands.join(",")})`;
}

function choose32(condition: string, a: Scalar, b: Scalar): string[] {
  return [`${condition}?${a.low}:${b.low}`];
}

// prettier-ignore
const ROWS: readonly Row[] = [
  [0x0a, 0x0a, "add.T", BINARY, (a, b) => `${a}+${b}`],
  [0x0b, 0x0b, "sub.T", BINARY, (a, b) => `${a}-${b}`],
  [0x0c, 0x0c, "mul.T", BINARY, (a, b) => `${a}*${b}`],
  [0x0d, 0x0d, "div.T", BINARY, (a, b) => `${a}/${b}`],
  [0x0e, 0x0e, "rem.T", BINARY, calling("nearestRemainder")],
  // Not fused: IREE's released builds round the product.
  [0x0f, 0x0f, "fma.T", "T T T > T", (a, b, c) => `Math.fround(${a}*${b})+${c}`, (a, b, c) => `${a}*${b}+${c}`],
  // These four work on the bits, so a NaN keeps its payload.
  [0x10, 0x10, "abs.T", UNARY, (a) => [`${a.low}&2147483647`], (a) => [a.low, `${a.high}&2147483647`]],
  [0x11, 0x11, "neg.T", UNARY, (a) => [`${a.low}^-2147483648`], (a) => [a.low, `${a.high}^-2147483648`]],
  [0x37, 0x3d, "min.T", BINARY, (a, b) => choose32(`${b}<${a}`, b, a), (a, b) => choose64(`${b}<${a}`, b, a)],
  [0x38, 0x3e, "max.T", BINARY, (a, b) => choose32(`${a}<${b}`, b, a), (a, b) => choose64(`${a}<${b}`, b, a)],
  [0x12, 0x12, "ceil.T", UNARY, calling("Math.ceil")],
  [0x13, 0x13, "floor.T", UNARY, calling("Math.floor")],
  [0x36, 0x3c, "round.T", UNARY, calling("roundAway")],
  [0x39, 0x3f, "round.T.even", UNARY, calling("roundEven")],
  [0x1a, 0x20, "atan.T", UNARY, calling("Math.atan")],
  [0x1b, 0x21, "atan2.T", BINARY, calling("Math.atan2")],
  [0x1c, 0x22, "cos.T", UNARY, calling("Math.cos")],
  [0x1d, 0x23, "sin.T", UNARY, calling("Math.sin")],
  [0x1e, 0x24, "exp.T", UNARY, calling("Math.exp")],
  [0x1f, 0x25, "exp2.T", UNARY, (a) => `Math.pow(2,${a})`],
  [0x20, 0x26, "expm1.T", UNARY, calling("Math.expm1")],
  [0x21, 0x27, "log.T", UNARY, calling("Math.log")],
  [0x22, 0x28, "log10.T", UNARY, calling("Math.log10")],
  [0x23, 0x29, "log1p.T", UNARY, calling("Math.log1p")],
  [0x24, 0x2a, "log2.T", UNARY, calling("Math.log2")],
  [0x25, 0x2b, "pow.T", BINARY, calling("power")],
  // IREE uses the exponent's low 32 bits.
  [0x3e, 0x40, "fpowi.T", "T i64 > T", (a, n) => `wholePower(${a},${n.low},true)`, (a, n) => `wholePower(${a},${n.low},false)`],
  [0x26, 0x2c, "rsqrt.T", UNARY, (a) => `1/Math.fround(Math.sqrt(${a}))`, (a) => `1/Math.sqrt(${a})`],
  [0x27, 0x2d, "sqrt.T", UNARY, calling("Math.sqrt")],
  [0x28, 0x2e, "tanh.T", UNARY, calling("Math.tanh")],
  [0x29, 0x2f, "erf.T", UNARY, calling("erf")],

  [0x2a, 0x30, "cmp.eq.T.o", COMPARE, (a, b) => `${a}===${b}?1:0`],
  [0x2b, 0x31, "cmp.eq.T.u", COMPARE, (a, b) => `${a}<${b}||${a}>${b}?0:1`],
  // IREE's ordered form is true for a NaN too.
  [0x2c, 0x32, "cmp.ne.T.o", COMPARE, (a, b) => `${a}!==${b}?1:0`],
  [0x2d, 0x33, "cmp.ne.T.u", COMPARE, (a, b) => `${a}!==${b}?1:0`],
  [0x2e, 0x34, "cmp.lt.T.o", COMPARE, (a, b) => `${a}<${b}?1:0`],
  [0x2f, 0x35, "cmp.lt.T.u", COMPARE, (a, b) => `${a}>=${b}?0:1`],
  [0x30, 0x36, "cmp.lte.T.o", COMPARE, (a, b) => `${a}<=${b}?1:0`],
  [0x31, 0x37, "cmp.lte.T.u", COMPARE, (a, b) => `${a}>${b}?0:1`],
  [0x32, 0x38, "cmp.nan.T", "T > i32", (a) => `${a}!==${a}?1:0`],

  [0x14, 0x16, "cast.si32.T", "i32 > T", (a) => `${a}`],
  [0x15, 0x17, "cast.ui32.T", "i32 > T", (a) => `${a}>>>0`],
  [0x3c, 0x1a, "cast.si64.T", "i64 > T", (a) => `singleOf(${a})`, (a) => `doubleOf(${a})`],
  [0x3d, 0x1b, "cast.ui64.T", "i64 > T", (a) => `singleOf(${a}>>>0)`, (a) => `doubleOf(${a}>>>0)`],
  // IREE narrows an f64 to an f32 on its way to 32 bits.
  [0x16, 0x18, "cast.T.si32", "T > i32", (a) => `roundToLong(Math.fround(${a}))|0`],
  [0x17, 0x19, "cast.T.ui32", "T > i32", (a) => `roundToLong(Math.fround(${a}))|0`],
  [0x3a, 0x1c, "cast.T.si64", "T > i64", (a) => `splitI64(roundToLong(${a}))`],
  [0x3b, 0x1d, "cast.T.ui64", "T > i64", (a) => `splitI64(roundToUnsigned(${a}))`, (a) => `splitI64(roundToLong(${a}))`],
];

export const FLOAT_OPERATIONS: readonly Operation[] = [
  ...ROWS.flatMap(([f32, f64, name, layout, compute, computeF64 = compute]) => [
    formula(F32 | f32, name.replace("T", "f32"), layout.replaceAll("T", "f32"), compute),
    formula(F64 | f64, name.replace("T", "f64"), layout.replaceAll("T", "f64"), computeF64),
  ]),
  formula(F32 | 0x18, "bitcast.i32.f32", "i32 > f32", (a) => [a.low]),
  formula(F32 | 0x19, "bitcast.f32.i32", "f32 > i32", (a) => [a.low]),
  formula(F64 | 0x1e, "bitcast.i64.f64", "i64 > f64", (a) => [a.low, a.high]),
  formula(F64 | 0x1f, "bitcast.f64.i64", "f64 > i64", (a) => [a.low, a.high]),
  formula(F64 | 0x14, "trunc.f64.f32", "f64 > f32", (a) => `${a}`),
  formula(F64 | 0x15, "ext.f32.f64", "f32 > f64", (a) => `${a}`),
];
