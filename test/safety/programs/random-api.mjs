// Runs random programs of the public API against a model of what each step must do: random-api.mjs COUNT SEED
import assert from "node:assert/strict";
import { memoryStatistics } from "@rt/base";
import fc from "fast-check";
import { balance, collect, expectBalance } from "./common.mjs";
import { calling, creating, lettingGo, queueing, reading } from "./steps.mjs";
import { World } from "./world.mjs";

const [count, seed] = process.argv.slice(2).map(Number);
const BATCH = 250;
const HANG_MS = 60_000;

const STEPS = { ...creating, ...calling, ...queueing, ...reading, ...lettingGo };
const number = fc.nat(4095);
const stepOf = (names) => fc.tuple(fc.constantFrom(...names), number, number, number);
const anyStep = fc.oneof(
  { weight: 2, arbitrary: stepOf(Object.keys(creating)) },
  { weight: 4, arbitrary: stepOf(Object.keys(calling)) },
  { weight: 4, arbitrary: stepOf(Object.keys(queueing)) },
  { weight: 1, arbitrary: stepOf(Object.keys(reading)) },
  { weight: 2, arbitrary: stepOf(Object.keys(lettingGo)) },
  { weight: 2, arbitrary: stepOf(["dispose"]) },
);
// An opening gives the other steps something to work on.
const opening = [
  ["device"],
  ["tensor"],
  ["gate"],
  ["buffer"],
  ["parameters", "wrappedModule", "device"],
  Object.keys(creating).filter((name) => /Model|context/.test(name)),
];
const program = fc
  .tuple(fc.tuple(...opening.map(stepOf)), fc.array(anyStep, { maxLength: 40, size: "max" }))
  .map((parts) => parts.flat());

async function run(steps) {
  const hang = setTimeout(() => assert.fail(`this program hangs: ${JSON.stringify(steps)}`), HANG_MS);
  const world = new World();
  const before = memoryStatistics().liveObjects;
  try {
    for (const [name, ...numbers] of steps) {
      const waiting = STEPS[name](world, ...numbers);
      if (waiting instanceof Promise) await waiting;
    }
    await world.end();
    // With nothing left to the collector, disposing alone frees everything, once work that was cut off has ended.
    while (!world.hasGarbage && memoryStatistics().liveObjects > before) await new Promise((done) => setTimeout(done));
  } finally {
    clearTimeout(hang);
  }
}

await collect();
await collect();
const empty = balance();
for (let done = 0; done < count; done += BATCH) {
  await fc.assert(fc.asyncProperty(program, run), {
    numRuns: Math.min(BATCH, count - done),
    seed: seed + done,
    unbiased: true,
  });
  await expectBalance(empty);
}
console.log(`${count} programs`);
