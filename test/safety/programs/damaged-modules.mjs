// Loads and runs copies of a module that are cut short or have changed bytes. Each must be refused, or still be right.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { load, RtError } from "@rt/runtime";
import fc from "fast-check";
import { files, ints, take } from "./common.mjs";

const [count, seed] = process.argv.slice(2).map(Number);
const x = ints(1, 1, 1, 1);
const original = readFileSync(files.weighted);
const anywhere = fc.nat(original.length - 1);
// The zip's own headers have no checksum, so they get more than their share.
const place = fc.oneof(anywhere, fc.nat(127), fc.integer({ min: original.length - 400, max: original.length - 1 }));
const cut = anywhere.map((length) => original.subarray(0, length));
const changed = fc
  .array(fc.tuple(place, fc.integer({ min: 1, max: 255 })), { minLength: 1, maxLength: 2 })
  .map((changes) => {
    const copy = Uint8Array.from(original);
    for (const [at, bits] of changes) copy[at] ^= bits;
    return copy;
  });

const outcomes = { refused: 0, right: 0 };
for (const bytes of fc.sample(fc.oneof(cut, { arbitrary: changed, weight: 4 }), {
  numRuns: count,
  seed,
  unbiased: true,
})) {
  const model = await load(bytes, { parameters: files.weights }).catch((error) => error);
  if (model instanceof Error) {
    assert.ok(model instanceof RtError && !["UNKNOWN", "INTERNAL"].includes(model.code), model.stack);
    outcomes.refused++;
  } else {
    assert.deepEqual(take(await model.call("add_bias", [x])), [16381, 16382, 16383, 16384]);
    model.dispose();
    outcomes.right++;
  }
}
console.log(JSON.stringify(outcomes));
