// The functions of sizes that are no polynomials. Each simplifies as far as the operands' bounds allow.
import {
  add,
  atomOf,
  call,
  exactQuotient,
  fromAtom,
  fromTerms,
  lowerBound,
  mul,
  same,
  type Size,
  type SizeFunction,
  sortedByKey,
  sub,
  termsOf,
  upperBound,
} from "./formula.ts";

const PROOF_DEPTH = 3;

/** Whether `size` is at least 0 in every call. False where that cannot be shown. */
export function isProvenNonNegative(size: Size, depth: number = PROOF_DEPTH): boolean {
  if (lowerBound(size) >= 0) return true;
  if (depth === 0 || upperBound(size) < 0) return false;
  return termsOf(size).some(({ coefficient, atoms: [atom, other] }) => {
    if (!atom || other || atom.kind === "symbol") return false;
    const rest = sub(size, mul(fromAtom(atom), coefficient));
    const holdsWith = (part: Size, scale: Size = 1): boolean =>
      isProvenNonNegative(add(mul(rest, scale), mul(part, coefficient)), depth - 1);
    const [first, second] = atom.operands;
    if (atom.kind === (coefficient > 0 ? "max" : "min")) return holdsWith(first) || holdsWith(second);
    if (atom.kind === "max" || atom.kind === "min") return holdsWith(first) && holdsWith(second);
    return atom.kind === "div" && coefficient < 0 && typeof second === "number" && holdsWith(first, second);
  });
}

export const isProvenAtMost = (a: Size, b: Size): boolean => isProvenNonNegative(sub(b, a));

export function min(a: Size, b: Size): Size {
  if (upperBound(a) <= lowerBound(b)) return a;
  if (upperBound(b) <= lowerBound(a) || isProvenAtMost(b, a)) return b;
  if (isProvenAtMost(a, b)) return a;
  const [low, high] = [lowerBound, upperBound].map((bound) => Math.min(bound(a), bound(b)));
  return call("min", sortedByKey([a, b]), low, high);
}

export function max(a: Size, b: Size): Size {
  const least = min(a, b);
  if (same(least, a)) return b;
  if (same(least, b)) return a;
  const [low, high] = [lowerBound, upperBound].map((bound) => Math.max(bound(a), bound(b)));
  return call("max", sortedByKey([a, b]), low, high);
}

/** `a - b`, written as a minimum where b is a maximum, so that the length of `x[-k:]` is `min(k, n)`. */
export function distance(a: Size, b: Size): Size {
  const atom = atomOf(b);
  return atom?.kind === "max" ? min(sub(a, atom.operands[0]), sub(a, atom.operands[1])) : sub(a, b);
}

export const clamp = (size: Size, low: Size, high: Size): Size => min(max(size, low), high);

const gcd = (a: number, b: number): number => (b === 0 ? Math.abs(a) : gcd(b, a % b));

function divideByNumber(a: Size, b: number): Size {
  // Whole multiples of b leave the quotient, so that (n - 14) / 14 + 1 and n / 14 get one form.
  const whole = fromTerms(
    termsOf(a).flatMap(({ coefficient, atoms }) =>
      atoms.length === 0 || coefficient % b === 0 ? [{ coefficient: Math.floor(coefficient / b), atoms }] : [],
    ),
  );
  const rest = sub(a, mul(whole, b));
  if (typeof rest === "number") return whole;
  const [{ coefficient, atoms }, constant = { coefficient: 0, atoms: [] }] = rest.terms;
  const inner = atoms[0].kind === "div" && atoms.length === 1 && coefficient === 1 ? atoms[0].operands : [];
  if (typeof inner[1] === "number" && constant.atoms.length === 0 && inner[1] * b < 2 ** 31) {
    return add(whole, divideByNumber(add(inner[0], constant.coefficient * inner[1]), inner[1] * b));
  }
  const common = rest.terms.reduce(
    (divisor, term) => (term.atoms.length ? gcd(divisor, term.coefficient) : divisor),
    b,
  );
  if (common > 1 && common < b) return add(whole, divideByNumber(divideByNumber(rest, common), b / common));
  return add(whole, call("div", [rest, b], Math.floor(rest.min / b), Math.floor(rest.max / b)));
}

/** Rounds down. A divisor below 1 counts as 1, so whoever can meet one checks for it. */
export function div(a: Size, b: Size): Size {
  if (typeof b === "number") return b <= 1 ? a : divideByNumber(a, b);
  return call("div", [a, b], Math.min(lowerBound(a), 0), Math.max(upperBound(a), 0));
}

export const ceilDiv = (a: Size, b: Size): Size => div(add(a, sub(b, 1)), b);

/** As `div`, for a divisor that is known to be at least 1. */
export const divPositive = (a: Size, b: Size): Size => exactQuotient(a, b) ?? div(a, b);

export function isNegative(size: Size): Size {
  if (upperBound(size) < 0) return 1;
  return isProvenNonNegative(size) ? 0 : call("isNegative", [size], 0, 1);
}

export const less = (a: Size, b: Size): Size => isNegative(sub(a, b));
export const not = (condition: Size): Size => sub(1, condition);
export const atMost = (a: Size, b: Size): Size => not(less(b, a));
export const or = (a: Size, b: Size): Size => max(a, b);
export const and = (a: Size, b: Size): Size => min(a, b);

export function equal(a: Size, b: Size): Size {
  if (upperBound(a) < lowerBound(b) || upperBound(b) < lowerBound(a)) return 0;
  const difference = sub(a, b);
  if (typeof difference === "number") return Number(difference === 0);
  if (isProvenAtMost(1, difference) || isProvenAtMost(difference, -1)) return 0;
  return call("isZero", [difference.terms[0].coefficient < 0 ? sub(b, a) : difference], 0, 1);
}

export function select(condition: Size, a: Size, b: Size): Size {
  if (typeof condition === "number") return condition ? a : b;
  if (same(a, b)) return a;
  const [low, high] = [Math.min(lowerBound(a), lowerBound(b)), Math.max(upperBound(a), upperBound(b))];
  return call("select", [condition, a, b], low, high);
}

/** The sizes that a size is the broadcast of: itself alone, where it is no such thing. */
export function broadcastOperands(size: Size): readonly Size[] {
  const atom = atomOf(size);
  return atom?.kind === "broadcast" ? atom.operands : [size];
}

/** The size of a broadcast, for operands that are each 1 or that size. */
export function broadcast(sizes: readonly Size[]): Size {
  const operands = sortedByKey(sizes.flatMap(broadcastOperands)).filter((size) => size !== 1);
  const neverOne = operands.filter((size) => lowerBound(size) > 1 || size === 0);
  if (operands.length <= 1 || neverOne.length > 0) {
    return neverOne.find((size) => typeof size === "number") ?? neverOne[0] ?? operands[0] ?? 1;
  }
  return call(
    "broadcast",
    operands,
    Math.max(Math.min(...operands.map(lowerBound)), 0),
    Math.max(...operands.map(upperBound)),
  );
}

export const SIZE_FUNCTIONS: Readonly<Record<SizeFunction, (...operands: Size[]) => Size>> = {
  div,
  min,
  max,
  isZero: (size) => equal(size, 0),
  isNegative,
  select,
  broadcast: (...operands) => broadcast(operands),
  opaque: (size) => size,
};
