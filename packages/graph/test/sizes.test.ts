// Formulas against plain numbers: whatever a formula is simplified to, it must keep its value in every call.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Graph } from "../src/graph.ts";
import { Facts, substitute } from "../src/sizes/facts.ts";
import { type Atom, fromAtom, type Size, type SizeFunction, termsOf } from "../src/sizes/formula.ts";
import { broadcast } from "../src/sizes/functions.ts";
import * as size from "../src/sizes/index.ts";

const RUNS = { numRuns: process.env.RT_TEST_LARGE ? 200_000 : 3000, seed: 1 };

const floorDiv = (a: number, b: number): number => Math.floor(a / Math.max(b, 1));
const positive = (b: Size): Size => size.max(b, 1);

type Pair = [(a: Size, b: Size, c: Size) => Size, (a: number, b: number, c: number) => number | boolean];
const OPERATIONS = {
  add: [size.add, (a, b) => a + b],
  sub: [size.sub, (a, b) => a - b],
  distance: [size.distance, (a, b) => a - b],
  mul: [size.mul, (a, b) => a * b],
  div: [size.div, floorDiv],
  ceilDiv: [(a, b) => size.ceilDiv(a, positive(b)), (a, b) => Math.ceil(a / Math.max(b, 1))],
  divPositive: [(a, b) => size.divPositive(a, positive(b)), floorDiv],
  min: [size.min, (a, b) => Math.min(a, b)],
  max: [size.max, (a, b) => Math.max(a, b)],
  less: [size.less, (a, b) => a < b],
  atMost: [size.atMost, (a, b) => a <= b],
  equal: [size.equal, (a, b) => a === b],
  select: [(a, b, c) => size.select(size.isNegative(a), b, c), (a, b, c) => (a < 0 ? b : c)],
  // Its operands are each 1 or the result.
  broadcast: [
    (a, b, c) =>
      broadcast([
        size.select(size.isNegative(b), 1, size.max(a, 0)),
        size.select(size.isNegative(c), 1, size.max(a, 0)),
      ]),
    (a, b, c) => (b < 0 && c < 0 ? 1 : Math.max(a, 0)),
  ],
} satisfies Record<string, Pair>;

const MEANINGS: Record<SizeFunction, (...operands: number[]) => number> = {
  div: floorDiv,
  min: Math.min,
  max: Math.max,
  isZero: (a) => Number(a === 0),
  isNegative: (a) => Number(a < 0),
  select: (a, b, c) => (a ? b : c),
  broadcast: (...operands) => operands.find((each) => each !== 1) ?? 1,
  opaque: (a) => a,
};

const BOUNDS = [
  [0, Infinity],
  [0, Infinity],
  [1, Infinity],
  [-9, 9],
  [0, 1],
];
const graph = new Graph();
const SYMBOLS = BOUNDS.map(([min, max], index) => graph.symbol(`s${index}`, min, max));
const numbers = fc.tuple(...BOUNDS.map(([min, max]) => fc.integer({ min, max: Math.min(max, 12) })));

/** Each step takes its operands from the symbols, small numbers and the steps before it. */
const operand = fc.oneof(
  fc.record({ back: fc.nat(6) }),
  fc.record({ back: fc.nat(1) }),
  fc.integer({ min: -3, max: 8 }),
);
const names = Object.keys(OPERATIONS) as (keyof typeof OPERATIONS)[];
const programs = fc.array(fc.tuple(fc.constantFrom(...names, "add", "sub", "div"), operand, operand, operand), {
  maxLength: 12,
  size: "max",
});
type Program = typeof programs extends fc.Arbitrary<infer Steps> ? Steps : never;

/** Each formula of a program with its value, up to where the numbers grow large. */
function run(program: Program, values: readonly number[]): [Size, number][] {
  const results = SYMBOLS.map((symbol, index): [Size, number] => [fromAtom(symbol), values[index]]).reverse();
  for (const [name, ...operands] of program) {
    const [a, b, c] = operands.map((each): [Size, number] =>
      typeof each === "number" ? [each, each] : (results.at(-1 - each.back) ?? results[0]),
    );
    const [symbolic, plain]: Pair = OPERATIONS[name];
    const value = Number(plain(a[1], b[1], c[1])) + 0;
    if (Math.abs(value) > 10_000) break;
    results.push([symbolic(a[0], b[0], c[0]), value]);
  }
  return results;
}

function valueOf(formula: Size, values: readonly number[]): number {
  const ofAtom = (atom: Atom): number =>
    atom.kind === "symbol"
      ? values[SYMBOLS.indexOf(atom)]
      : MEANINGS[atom.kind](...atom.operands.map((each) => valueOf(each, values)));
  return termsOf(formula).reduce(
    (sum, { coefficient, atoms }) => sum + atoms.reduce((product, atom) => product * ofAtom(atom), coefficient),
    0,
  );
}

function expectToMean(formula: Size, value: number, values: readonly number[]): void {
  const isBounded = size.lowerBound(formula) <= value && value <= size.upperBound(formula);
  expect([valueOf(formula, values), isBounded], size.format(formula)).toEqual([value, true]);
}

test("a formula has the value of plain numbers, within its bounds, and again with numbers put in", () => {
  const property = fc.property(programs, numbers, (program, values) => {
    for (const [formula, value] of run(program, values).slice(SYMBOLS.length)) {
      expectToMean(formula, value, values);
      expect(substitute(formula, (atom) => (atom.kind === "symbol" ? values[SYMBOLS.indexOf(atom)] : undefined))).toBe(
        value,
      );
    }
  });
  fc.assert(property, RUNS);
});

test("what is proven holds", () => {
  let proofs = 0;
  const property = fc.property(programs, numbers, (program, values) => {
    const results = run(program, values).slice(-5);
    for (const [a, x] of results) {
      for (const [b, y] of results.filter(([other]) => other !== a)) {
        if (size.isProvenAtMost(a, b) && ++proofs) expect(x).toBeLessThanOrEqual(y);
        const quotient = size.exactQuotient(a, b);
        if (quotient !== undefined) expect(valueOf(quotient, values) * y + 0).toBe(x);
      }
    }
  });
  fc.assert(property, RUNS);
  expect(proofs).toBeGreaterThan(RUNS.numRuns);
});

test("facts that hold in a call change no value in that call, and stay in their block", () => {
  const property = fc.property(programs, numbers, (program, values) => {
    const results = run(program, values);
    const outer = new Facts();
    const facts = new Facts(outer);
    for (const [index, [a, x]] of results.entries()) {
      const [b, y] = results[(3 * index + 1) % results.length];
      if (Math.abs(x - y) <= 1) facts.learnEqual(facts.resolve(a), facts.resolve(size.add(b, x - y)));
    }
    for (const [formula, value] of results) {
      expectToMean(facts.resolve(formula), value, values);
      expect(outer.resolve(formula)).toBe(formula);
    }
  });
  fc.assert(property, RUNS);
});

test("sizes that exporters spell in two ways get one form", () => {
  const [n, m] = SYMBOLS.map(fromAtom);
  expect(size.format(size.add(size.div(size.sub(n, 14), 14), 1))).toBe(size.format(size.div(n, 14)));
  expect(size.format(size.div(size.div(n, 2), 2))).toBe(size.format(size.div(n, 4)));
  expect(size.same(size.exactQuotient(size.product([n, m, 12]), size.mul(m, 12)) ?? 0, n)).toBe(true);
  const facts = new Facts();
  facts.learnEqual(m, size.add(n, 1));
  expect(facts.resolve(size.sub(m, n))).toBe(1);
});
