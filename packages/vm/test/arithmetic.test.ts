import { describe, expect, test } from "vitest";
import { buildModule } from "./support/build.ts";
import { BLOCK, const64, type Line, ref, to } from "./support/encode.ts";
import { dividesIntegers, type Formula, FORMULAS, isApproximate } from "./support/formulas.ts";
import { constant, EDGES, floatOf, record, RETURN_LOG, SIGNALLING_NANS, START_LOG } from "./support/recording.ts";
import { contextOf, failureOf, listOnPeer, onlyList, seededRandom } from "./support/run.ts";

const OPERANDS = [0, 2, 4];
const [POSITION, END, STEP, MORE] = [10, 12, 14, 16];
const MAX_TRIPLES = 400;
const CASES_AS_CONSTANTS = 12;

/** IREE's VM dies of SIGFPE on these. */
function trapsOnPeer(formula: Formula, [a, b]: readonly bigint[]): boolean {
  return (
    dividesIntegers(formula) &&
    (b === 0n || (b === -1n && a === (formula.result === "i32" ? -(2n ** 31n) : -(2n ** 63n))))
  );
}

function sample<T>(items: readonly T[], count: number): T[] {
  const random = seededRandom(items.length);
  return items.length <= count ? [...items] : Array.from({ length: count }, () => items[random(items.length)]);
}

function casesOf(formula: Formula): bigint[][] {
  const all = formula.fields.reduce<bigint[][]>(
    (tuples, type) => tuples.flatMap((tuple) => EDGES[type].map((bits) => [...tuple, bits])),
    [[]],
  );
  // C's pow alone tells a signalling NaN from a quiet one, which JavaScript cannot.
  if (formula.name.startsWith("pow"))
    return all.filter((tuple) => !tuple.some((bits) => SIGNALLING_NANS.includes(bits)));
  return formula.fields.length === 3 ? sample(all, MAX_TRIPLES) : all.filter((tuple) => !trapsOnPeer(formula, tuple));
}

/** A loop over the operands in the constant `ordinal`. The result overwrites an operand, as it often does. */
function fromMemory({ name, fields, result }: Formula, ordinal: number, count: number): Line[] {
  const operands = OPERANDS.slice(0, fields.length);
  const target = operands.at(-1) ?? 0;
  return [
    ["const.ref.rodata", ordinal, ref(0)],
    const64(0, POSITION),
    const64(count * fields.length, END),
    const64(1, STEP),
    ["br", to(1)],
    BLOCK,
    ...operands.flatMap((register): Line[] => [
      ["buffer.load.i64", ref(0), POSITION, register],
      ["add.i64", POSITION, STEP, POSITION],
    ]),
    [name, ...operands, target],
    ...record(target, result),
    ["cmp.lt.i64.s", POSITION, END, MORE],
    ["cond_br", MORE, to(1), to(2)],
    BLOCK,
  ];
}

/** The translator writes known operands as literals, which is other code. */
function fromConstants({ name, fields, result }: Formula, tuple: readonly bigint[]): Line[] {
  return [
    ...fields.map((type, index) => constant(type, tuple[index], OPERANDS[index])),
    [name, ...OPERANDS.slice(0, fields.length), 0],
    ...record(0, result),
  ];
}

function agree(formula: Formula, actual: bigint, expected: bigint): boolean {
  const { name, result } = formula;
  if (actual === expected) return true;
  if (result === "i32" || result === "i64" || /^(abs|neg|min|max|select|bitcast)\./.test(name)) return false;
  if (Number.isNaN(floatOf(result, expected))) return Number.isNaN(floatOf(result, actual));
  const lastPlaces = result === "f32" ? 2n : 4n;
  return isApproximate(formula) && actual - expected <= lastPlaces && expected - actual <= lastPlaces;
}

describe("on edge values, rt agrees with IREE's VM", () => {
  test.for(["i32", "i64", "f32", "f64"])("in each instruction that computes an %s", async (type) => {
    const formulas = FORMULAS.filter(({ result }) => result === type);
    const cases = formulas.map(casesOf);
    const asked: [Formula, bigint[]][] = [];
    const functions = formulas.map((formula, ordinal) => {
      const known = sample(cases[ordinal], CASES_AS_CONSTANTS);
      for (const tuple of [...cases[ordinal], ...known]) asked.push([formula, tuple]);
      const code: Line[] = [
        ["assign.ref", ref(0), ref(7)],
        ...fromMemory(formula, ordinal, cases[ordinal].length),
        ...known.flatMap((tuple) => fromConstants(formula, tuple)),
        ["return", []],
      ];
      return { signature: "r_v", code };
    });
    const calls = formulas.map((_, ordinal): Line => ["call", ordinal, [ref(7)], []]);
    const module = buildModule({
      rodata: cases.map((tuples) => new Uint8Array(BigInt64Array.from([...tuples.flat(), 0n]).buffer)),
      functions: [...functions, { name: "main", signature: "v_r", code: [...START_LOG, ...calls, RETURN_LOG] }],
    });

    const expected = await listOnPeer(module);
    using context = contextOf(module);
    const actual = onlyList(context.callSync("main"));
    expect([actual.length, expected.length]).toEqual([asked.length, asked.length]);
    const differences = asked.flatMap(([formula, tuple], index) => {
      if (agree(formula, actual[index], expected[index])) return [];
      const hex = (bits: bigint): string => `0x${BigInt.asUintN(64, bits).toString(16)}`;
      return `${formula.name}(${tuple.map(hex).join(", ")}) is ${hex(actual[index])}, not ${hex(expected[index])}`;
    });
    expect(differences.slice(0, 20)).toEqual([]);
  });
});

test.for(FORMULAS.filter(dividesIntegers))("$name does not trap where IREE's does", ({ name, result }) => {
  const isLong = result === "i64";
  const code: Line[] = [
    [name, 0, isLong ? 2 : 1, 0],
    ["return", [0]],
  ];
  using context = contextOf({ functions: [{ name: "main", signature: isLong ? "II_I" : "ii_i", code }] });
  expect(failureOf(() => context.callSync("main", [5, 0]))).toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("by zero"),
  });

  const smallest = isLong ? -(2n ** 63n) : -(2 ** 31);
  const isItself = name.startsWith("div") === name.endsWith(".s");
  expect(context.callSync("main", [smallest, -1])).toEqual([isItself ? smallest : isLong ? 0n : 0]);
});
