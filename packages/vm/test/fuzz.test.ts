import { RtError } from "@rt/base";
import { expect, test } from "vitest";
import { Context, Module, Ref, type Value } from "../src/index.ts";
import { disassemble, inspectModule } from "../src/internal.ts";
import { moduleAround, PROGRAMS } from "./support/programs.ts";
import { Probe, ROUNDS, seededRandom } from "./support/run.ts";
import { compileSample } from "./support/sample.ts";

const MUTANTS_OF_A_SEED = 500 * ROUNDS;
const NOTABLE_WORDS = [0, 1, 2, 0x7f, 0x8000, 0xc000, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff];

function mutate(seed: Uint8Array, random: (bound: number) => number): Uint8Array {
  const bytes = Buffer.from(seed);
  for (let left = 1 + random(2); left > 0; left--) {
    const offset = random(bytes.length - 4);
    const kind = random(8);
    if (kind < 4) bytes[offset] ^= 1 << random(8);
    else if (kind < 6) bytes[offset] = random(256);
    else if (kind < 7) bytes.writeUInt32LE(NOTABLE_WORDS[random(NOTABLE_WORDS.length)], offset & ~1);
    else bytes.set(seed.subarray(random(seed.length)).subarray(0, 4), offset);
  }
  return bytes;
}

/** A failure has to be one that rt means. One with a cause was a JavaScript exception, such as from bad generated code. */
function succeeds(action: () => void): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (error instanceof RtError && (error.cause === undefined || error.code === "RESOURCE_EXHAUSTED")) return false;
    throw error;
  }
}

function callEverything(module: Module): void {
  using context = Context.createSync([module], { timeout: 20 });
  using probe = new Probe().toHandle();
  for (const { name, signature } of module.exports) {
    const args = [...signature.split("_")[0].replace("v", "")].map((letter): Value => (letter === "r" ? probe : 3));
    succeeds(() => {
      for (const result of context.callSync(name, args, { timeout: 20 })) if (result instanceof Ref) result.dispose();
    });
  }
}

const SEEDS: Record<string, () => Uint8Array | Promise<Uint8Array>> = {
  zipped: () => compileSample(),
  references: () => moduleAround([...PROGRAMS["global references"], ...PROGRAMS["lists of references"]]),
  branches: () => moduleAround(PROGRAMS.branches),
  calls: () => moduleAround(PROGRAMS.calls),
};

test.for(Object.keys(SEEDS))("a damaged copy of the module %s is refused, or runs without harm", async (name) => {
  const seed = await SEEDS[name]();
  const random = seededRandom(name.length);
  let accepted = 0;
  for (let round = 0; round < MUTANTS_OF_A_SEED; round++) {
    succeeds(() => {
      using module = Module.copy(mutate(seed, random), { verifyChecksums: false });
      accepted++;
      inspectModule(module);
      disassemble(module);
      callEverything(module);
    });
    expect(Probe.live).toBe(0);
  }
  // Both the refusals and the translator have to be exercised.
  expect(accepted).toBeGreaterThan(MUTANTS_OF_A_SEED / 20);
  expect(accepted).toBeLessThan(MUTANTS_OF_A_SEED * 0.9);
});
