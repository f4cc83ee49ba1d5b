import { expect, test } from "vitest";
import { buildModule, type FunctionSource } from "./support/build.ts";
import { BLOCK, const64, type Line, moved, ref, to } from "./support/encode.ts";
import { dividesIntegers, FORMULAS, isApproximate } from "./support/formulas.ts";
import { int, newBuffer, newList } from "./support/programs.ts";
import { constant, EDGES, LOG, record, RETURN_LOG, START_LOG } from "./support/recording.ts";
import { contextOf, listOnPeer, onlyList, ROUNDS, seededRandom } from "./support/run.ts";

/** The slots below this hold values of all types, one over another. Those above have fixed jobs. */
const SLOTS = 12;
const [SCRATCH, MASK, STEPS_LEFT, MINUS_ONE] = [12, 14, 16, 17];
/** Ref registers 0 to 3 hold buffers or null. */
const REFS = 4;
const [MEMORY, LIST] = [ref(4), ref(5)];
const TYPES = ["i32", "i64", "f32", "f64"] as const;
const EXACT = FORMULAS.filter((formula) => !isApproximate(formula));
const PROGRAMS_IN_A_MODULE = 60;

/** Writes random functions that always end, and whose results IREE's VM defines. */
class Generator {
  private readonly random: (bound: number) => number;

  constructor(seed: number) {
    this.random = seededRandom(seed);
  }

  /** The function of ordinal 0 is the one that the others call. */
  program(): FunctionSource {
    // Above 200 blocks the translator lays a function out in another way.
    const count = this.random(20) === 0 ? 110 : 1 + this.random(7);
    const code: Line[] = [["assign.ref", moved(0), LOG], ...newBuffer(64, MEMORY), ...newList("i64", 8, LIST)];
    for (let slot = 0; slot < SLOTS; slot += 2) code.push(const64(this.pick(EDGES[this.pick(TYPES)]), slot));
    code.push(int(30, STEPS_LEFT), int(-1, MINUS_ONE), ["br", to(1)]);

    const exit = 2 * count + 1;
    for (let index = 0; index < count; index++) {
      code.push(
        BLOCK,
        ["add.i32", STEPS_LEFT, MINUS_ONE, STEPS_LEFT],
        ["cond_br", STEPS_LEFT, to(2 * index + 2), to(exit)],
      );
      code.push(BLOCK);
      for (let left = this.random(8); left > 0; left--) code.push(...this.statement());
      code.push(...this.terminator(index, count));
    }
    code.push(BLOCK);
    for (let slot = 0; slot < SLOTS; slot += 2) code.push(...record(slot, "i64"));
    for (let index = 0; index < REFS; index++) {
      code.push(
        ["cmp.nz.ref", ref(index), 0],
        ["cmp.eq.ref", ref(index), ref((index + 1) % REFS), 1],
        ...record(0, "i64"),
      );
    }
    code.push(const64(0, 0), const64(64, 2), ["buffer.hash", MEMORY, 0, 2, 0], ...record(0, "i64"), ["return", []]);
    return { signature: "r_v", code };
  }

  private pick<T>(items: readonly T[]): T {
    return items[this.random(items.length)];
  }

  private slot(type: string = "i32"): number {
    return type.endsWith("64") ? 2 * this.random(SLOTS / 2) : this.random(SLOTS);
  }

  private source(index: number = this.random(REFS)): number {
    return this.random(3) === 0 ? moved(index) : ref(index);
  }

  private arithmetic(): Line[] {
    const formula = this.pick(EXACT);
    const { name, fields, result } = formula;
    const operands = fields.map((type) => this.slot(type));
    const target = this.slot(result);
    if (dividesIntegers(formula)) {
      // The divisor is made even and not zero, so it is not -1 either.
      const divisor: Line[] = [const64(2, MASK), [`or.${result}`, operands[1], MASK, SCRATCH], const64(-2, MASK)];
      return [...divisor, [`and.${result}`, SCRATCH, MASK, SCRATCH], [name, operands[0], SCRATCH, target]];
    }
    if (result.startsWith("i")) return [[name, ...operands, target]];
    // Which NaN comes out of arithmetic is not defined.
    const dropNaN: Line[] = [
      [`cmp.nan.${result}`, target, SCRATCH],
      const64(0, MASK),
      [`select.${result}`, SCRATCH, MASK, target, target],
    ];
    return [[name, ...operands, target], ...dropNaN];
  }

  private statement(): Line[] {
    const type = this.pick(TYPES);
    const [first, second] = [this.random(2), 2 + this.random(2)];
    const target = ref(this.random(REFS));
    const index: Line[] = [const64(7, MASK), ["and.i64", this.slot("i64"), MASK, SCRATCH]];
    const choices: (() => Line[])[] = [
      () => [constant(type, this.pick(EDGES[type]), this.slot(type))],
      () => [[`global.store.${type}`, 8 * this.random(3), this.slot(type)]],
      () => [[`global.load.${type}`, 8 * this.random(3), this.slot(type)]],
      () => [...index, [`buffer.store.${type}`, MEMORY, SCRATCH, this.slot(type)]],
      () => [...index, [`buffer.load.${type}`, MEMORY, SCRATCH, this.slot(type)]],
      () => [...index, [`list.set.${type}`, LIST, SCRATCH, this.slot(type)]],
      () => [...index, [`list.get.${type}`, LIST, SCRATCH, this.slot(type)]],
      () => newBuffer(1, target),
      () => [["const.ref.zero", target]],
      () => [["discard.refs", [target]]],
      () => [["assign.ref", this.source(first), ref(second)]],
      () => [["select.ref", this.slot(), "!vm.buffer", this.source(first), this.source(second), target]],
      () => [["global.store.ref", this.random(2), "!vm.buffer", this.source()]],
      () => [["global.load.ref", this.random(2), "!vm.buffer", target]],
      () => [["call", 0, [this.slot(), this.source(), this.slot()], [first, second, target]]],
      () => record(this.slot(type), type),
    ];
    return this.random(2) === 0 ? this.arithmetic() : this.pick(choices)();
  }

  private terminator(index: number, count: number): Line[] {
    const branch = (): unknown => {
      const copies = Array.from({ length: this.random(4) }, () => {
        const source = this.random(REFS);
        return this.random(3) === 0 ? [this.source(source), ref((source + 1) % REFS)] : [this.slot(), this.slot()];
      });
      return to(2 * (this.random(2) === 0 ? index + 1 : this.random(count)) + 1, ...copies.flat());
    };
    const lowBits = (mask: number): Line[] => [int(mask, MASK), ["and.i32", this.slot(), MASK, SCRATCH]];
    return this.pick<() => Line[]>([
      () => [["br", branch()]],
      () => [...lowBits(1), ["cond_br", SCRATCH, branch(), branch()]],
      () => [...lowBits(3), ["br_table", SCRATCH, branch(), [branch(), branch(), branch()]]],
    ])();
  }
}

function randomModule(seed: number): Uint8Array {
  const generator = new Generator(seed);
  const programs = Array.from({ length: PROGRAMS_IN_A_MODULE }, () => generator.program());
  const calls = programs.map((_, index): Line => ["call", index + 1, [LOG], []]);
  return buildModule({
    globalBytes: 24,
    globalRefs: 2,
    functions: [
      {
        signature: "iri_iir",
        code: [
          ["sub.i32", 0, 1, 2],
          ["return", [1, 2, moved(0)]],
        ],
      },
      ...programs,
      { name: "main", signature: "v_r", code: [...START_LOG, ...calls, RETURN_LOG] },
    ],
  });
}

const SEEDS = Array.from({ length: 3 * ROUNDS }, (_, seed) => seed);

test.for(SEEDS)("random programs give the same results on rt and on IREE's VM, seed %i", async (seed) => {
  const module = randomModule(seed);
  const expected = await listOnPeer(module);
  expect(expected.length).toBeGreaterThan(10 * PROGRAMS_IN_A_MODULE);
  using context = contextOf(module);
  expect(onlyList(seed % 2 === 0 ? context.callSync("main") : await context.call("main"))).toEqual(expected);
});
