// The integer arithmetic that is too long to generate in place. A 64-bit operand is its low and high halves.
import { RtError } from "@rt/base";
import { bigintOf, doubleOf, splitI64 } from "./bits.ts";

function divisionByZero(): RtError {
  return new RtError("INVALID_ARGUMENT", "the program divided an integer by zero");
}

export function divisor(value: number): number {
  if (value === 0) throw divisionByZero();
  return value;
}

export function productHigh(aLow: number, aHigh: number, bLow: number, bHigh: number): number {
  // The rounded product of the low halves is off by at most 2^11, which rounding to a multiple of 2^32 removes.
  const carry = ((aLow >>> 0) * (bLow >>> 0) - (Math.imul(aLow, bLow) >>> 0)) / 4294967296 + 0.5;
  return ((carry | 0) + Math.imul(aLow, bHigh) + Math.imul(aHigh, bLow)) | 0;
}

/** Whether the value is within 2^52 of zero, where division of doubles truncates to the exact quotient. */
function isSmall(high: number, signed: boolean): boolean {
  return high >> 20 === 0 || (signed && high >> 20 === -1);
}

function widen(low: number, high: number, signed: boolean): bigint {
  return signed ? bigintOf(low, high) : BigInt.asUintN(64, bigintOf(low, high));
}

/** Leaves the result in `words`. */
export function quotient64(aLow: number, aHigh: number, bLow: number, bHigh: number, signed: boolean): void {
  divisor(bLow | bHigh);
  if (isSmall(aHigh, signed) && isSmall(bHigh, signed)) {
    splitI64(Math.trunc(doubleOf(aLow, aHigh) / doubleOf(bLow, bHigh)));
  } else {
    splitI64(widen(aLow, aHigh, signed) / widen(bLow, bHigh, signed));
  }
}

/** Leaves the result in `words`. */
export function remainder64(aLow: number, aHigh: number, bLow: number, bHigh: number, signed: boolean): void {
  divisor(bLow | bHigh);
  if (isSmall(aHigh, signed) && isSmall(bHigh, signed)) {
    const a = doubleOf(aLow, aHigh);
    const b = doubleOf(bLow, bHigh);
    splitI64(a - Math.trunc(a / b) * b);
  } else {
    splitI64(widen(aLow, aHigh, signed) % widen(bLow, bHigh, signed));
  }
}

// JavaScript takes a shift's amount modulo 32, so a shift by `32 - amount` is done as one by 1 and one by `~amount`.

export function shiftedLeftHigh(low: number, high: number, amount: number): number {
  return amount & 32 ? low << amount : (high << amount) | ((low >>> 1) >>> ~amount);
}

/** For an amount below 32. */
export function shiftedRightLow(low: number, high: number, amount: number): number {
  return (low >>> amount) | ((high << 1) << ~amount);
}
