// The functions of C's math library that JavaScript lacks or defines otherwise.
import { doubleOf } from "./bits.ts";

/** What x86-64 gives for a NaN or a value out of range. */
const INDEFINITE_INTEGER = -(2 ** 63);

/** Halves go away from zero. */
export function roundAway(value: number): number {
  return value < 0 ? -Math.round(-value) : Math.round(value);
}

/** As in IREE, -0.5 gives +0. */
export function roundEven(value: number): number {
  return Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) + 0 : Math.round(value);
}

export function roundToLong(value: number): number {
  return Math.abs(value) < 2 ** 63 ? roundAway(value) : INDEFINITE_INTEGER;
}

export function roundToUnsigned(value: number): number {
  return value >= 2 ** 63 && value < 2 ** 64 ? value : roundToLong(value);
}

/** A double that rounds to the same f32 as the 64-bit integer does. Rounding twice alone could land on a false tie. */
export function singleOf(low: number, high: number): number {
  const losesBits = Math.abs(high) >= 2 ** 21 && (low & 0x7ff) !== 0;
  return doubleOf(losesBits ? (low & ~0x7ff) | 0x800 : low, high);
}

/** The remainder of IEEE 754: what is left after the nearest multiple, and the even one at a tie. */
export function nearestRemainder(dividend: number, divisor: number): number {
  const size = Math.abs(divisor);
  let rest = Math.abs(dividend) % (2 * size);
  if (rest > size - rest) {
    rest -= size;
    if (rest >= size - rest) rest -= size;
  }
  return dividend < 0 || Object.is(dividend, -0) ? -rest : rest;
}

export function power(base: number, exponent: number): number {
  return base === 1 || (base === -1 && Math.abs(exponent) === Infinity) ? 1 : Math.pow(base, exponent);
}

/** By repeated squaring, with each product rounded to the type. */
export function wholePower(base: number, exponent: number, isSingle: boolean): number {
  const round = isSingle ? Math.fround : Number;
  let product = 1;
  for (let bits = Math.abs(exponent), square = base; bits !== 0; bits >>>= 1, square = round(square * square)) {
    if (bits & 1) product = round(product * square);
  }
  return exponent < 0 ? 1 / product : product;
}

/** The Maclaurin series, from its smallest term. */
function erfNearZero(x: number): number {
  let sum = 0;
  for (let n = 30; n >= 1; n--) sum = ((-x * x) / n) * (1 / (2 * n + 1) + sum);
  return (2 / Math.sqrt(Math.PI)) * x * (1 + sum);
}

/** Laplace's continued fraction for 1 - erf(x), from its far end. */
function erfComplement(x: number): number {
  let denominator = x;
  for (let n = 200; n >= 1; n--) denominator = x + n / 2 / denominator;
  return Math.exp(-x * x) / (Math.sqrt(Math.PI) * denominator);
}

export function erf(x: number): number {
  return Math.abs(x) < 1.25 ? erfNearZero(x) : Math.sign(x) * (1 - erfComplement(Math.abs(x)));
}
