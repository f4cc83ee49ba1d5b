// Sizes as polynomials over atoms, in a normal form: two sizes with one key are equal in every call.
import { createHash } from "node:crypto";
import { RtError } from "@rt/base";

/** A whole number that the host knows: now, or once a call has begun. */
export type Size = number | Formula;

interface Known {
  readonly key: string;
  readonly min: number;
  readonly max: number;
  /** 0 where the function's inputs decide it. Otherwise it grows with the place at which it becomes known. */
  readonly epoch: number;
}

export interface SizeSymbol extends Known {
  readonly kind: "symbol";
  /** What messages call it. */
  readonly label: string;
  /** The name that the model gives an input's dimension. */
  readonly name?: string;
}

/** `div` rounds down. `isZero` and `isNegative` give 0 or 1. `broadcast` is the operand that is not 1, if any. */
export type SizeFunction = "div" | "min" | "max" | "isZero" | "isNegative" | "select" | "broadcast" | "opaque";

export interface SizeCall extends Known {
  readonly kind: SizeFunction;
  readonly operands: readonly Size[];
}

export type Atom = SizeSymbol | SizeCall;

export interface Term {
  readonly coefficient: number;
  /** Sorted by key. The constant term has none. */
  readonly atoms: readonly Atom[];
}

export interface Formula extends Known {
  /** The highest degree comes first. */
  readonly terms: readonly Term[];
}

/** A larger polynomial is not multiplied out, so that no model can make one grow exponentially. */
const MAX_EXPANDED_PARTS = 64;

export const keyOf = (size: Size): string => (typeof size === "number" ? String(size) : size.key);
export const lowerBound = (size: Size): number => (typeof size === "number" ? size : size.min);
export const upperBound = (size: Size): number => (typeof size === "number" ? size : size.max);
export const epochOf = (size: Size): number => (typeof size === "number" ? 0 : size.epoch);
export const same = (a: Size, b: Size): boolean => keyOf(a) === keyOf(b);

export function sameShape(a: readonly Size[], b: readonly Size[]): boolean {
  return a.length === b.length && a.every((size, axis) => same(size, b[axis]));
}

export function isStatic(shape: readonly Size[]): shape is readonly number[] {
  return shape.every((size) => typeof size === "number");
}

export function termsOf(size: Size): readonly Term[] {
  if (typeof size !== "number") return size.terms;
  return size === 0 ? [] : [{ coefficient: size, atoms: [] }];
}

/** The atom that a size consists of, where it is nothing more. */
export function atomOf(size: Size): Atom | undefined {
  const [term, other] = termsOf(size);
  return term && !other && term.coefficient === 1 && term.atoms.length === 1 ? term.atoms[0] : undefined;
}

const shorten = (key: string): string => (key.length > 96 ? createHash("sha256").update(key).digest("base64") : key);
const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
const monomialKey = (atoms: readonly Atom[]): string => atoms.map(({ key }) => key).join("*");

function compareTerms(a: Term, b: Term): number {
  const differing = a.atoms.findIndex(({ key }, index) => key !== b.atoms[index]?.key);
  return b.atoms.length - a.atoms.length || compareText(a.atoms[differing].key, b.atoms[differing].key);
}

function boundsOf({ coefficient, atoms }: Term): [min: number, max: number] {
  let bounds: [number, number] = [coefficient, coefficient];
  for (const { min, max } of atoms) {
    // Zero times an unbounded size is zero.
    const corners = bounds.flatMap((bound) => [bound * min || 0, bound * max || 0]);
    bounds = [Math.min(...corners), Math.max(...corners)];
  }
  return bounds;
}

function checked(value: number): number {
  if (Number.isSafeInteger(value)) return value + 0;
  throw new RtError("OUT_OF_RANGE", `a size comes to ${value}, which is too large`);
}

export function fromTerms(unmerged: readonly Term[]): Size {
  const merged = new Map<string, Term>();
  for (const { coefficient, atoms } of unmerged) {
    const key = monomialKey(atoms);
    merged.set(key, { coefficient: checked(coefficient + (merged.get(key)?.coefficient ?? 0)), atoms });
  }
  const terms = [...merged.values()].filter(({ coefficient }) => coefficient !== 0).sort(compareTerms);
  if (terms.length === 0 || terms[0].atoms.length === 0) return terms[0]?.coefficient ?? 0;
  const bounds = terms.map(boundsOf);
  return {
    terms,
    key: shorten(terms.map(({ coefficient, atoms }) => `${coefficient}[${monomialKey(atoms)}]`).join("")),
    min: bounds.reduce((sum, [min]) => sum + min, 0),
    max: bounds.reduce((sum, [, max]) => sum + max, 0),
    epoch: terms.reduce((latest, { atoms }) => Math.max(latest, ...atoms.map(({ epoch }) => epoch)), 0),
  };
}

export function fromAtom(atom: Atom): Size {
  return fromTerms([{ coefficient: 1, atoms: [atom] }]);
}

export function call(kind: SizeFunction, operands: readonly Size[], min: number, max: number): Size {
  if (min === max) return min + 0;
  const key = shorten(`${kind}(${operands.map(keyOf).join()})`);
  return fromAtom({ kind, operands, key, min, max, epoch: Math.max(...operands.map(epochOf)) });
}

export function sortedByKey(sizes: readonly Size[]): Size[] {
  const distinct = new Map(sizes.map((size) => [keyOf(size), size]));
  return [...distinct].sort(([a], [b]) => compareText(a, b)).map(([, size]) => size);
}

function expandable(size: Size): readonly Term[] {
  const terms = termsOf(size);
  const parts = terms.reduce((count, { atoms }) => count + 1 + atoms.length, 0);
  return parts <= MAX_EXPANDED_PARTS ? terms : termsOf(call("opaque", [size], lowerBound(size), upperBound(size)));
}

export function add(a: Size, b: Size): Size {
  if (typeof a === "number" && typeof b === "number") return checked(a + b);
  return a === 0 ? b : b === 0 ? a : fromTerms([...expandable(a), ...expandable(b)]);
}

export function mul(a: Size, b: Size): Size {
  if (typeof a === "number" && typeof b === "number") return checked(a * b);
  if (a === 1 || b === 1) return a === 1 ? b : a;
  return fromTerms(
    expandable(a).flatMap((left) =>
      expandable(b).map((right) => ({
        coefficient: left.coefficient * right.coefficient,
        atoms: [...left.atoms, ...right.atoms].sort((x, y) => compareText(x.key, y.key)),
      })),
    ),
  );
}

export const sub = (a: Size, b: Size): Size => add(a, mul(b, -1));
export const sum = (sizes: readonly Size[]): Size => sizes.reduce(add, 0);
export const product = (sizes: readonly Size[]): Size => (sizes.includes(0) ? 0 : sizes.reduce(mul, 1));

function divideTerm(term: Term, by: Term): Term | undefined {
  const atoms = [...term.atoms];
  for (const { key } of by.atoms) {
    const index = atoms.findIndex((atom) => atom.key === key);
    if (index < 0) return undefined;
    atoms.splice(index, 1);
  }
  return term.coefficient % by.coefficient === 0
    ? { coefficient: term.coefficient / by.coefficient, atoms }
    : undefined;
}

/** The size that gives `a` when it is multiplied by `b`, where long division finds one. */
export function exactQuotient(a: Size, b: Size): Size | undefined {
  if (b === 0) return undefined;
  let quotient: Size = 0;
  for (let rest = a, steps = 0; rest !== 0; steps++) {
    const term = divideTerm(termsOf(rest)[0], termsOf(b)[0]);
    if (!term || steps === MAX_EXPANDED_PARTS) return undefined;
    quotient = add(quotient, fromTerms([term]));
    rest = sub(rest, mul(fromTerms([term]), b));
  }
  return quotient;
}
