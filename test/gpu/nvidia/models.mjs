// Gives MiniLM or SmolLM2 seeded random weights, and checks that a GPU agrees with the CPU on it.
// usage: models.mjs FOLDER/minilm|FOLDER/smollm2 DEVICE
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { writeNpy, writeParameters } from "@rt/io";
import { load, tensor } from "@rt/runtime";
import { seededRandom } from "../scenarios.mjs";

const TOLERANCE = 1e-3;
const CACHE_SHAPE = [30720, 192];
const [folder, uri] = process.argv.slice(2);
const weights = join(folder, "weights.irpa");

function makeWeight([name, { shape, dtype }], seed) {
  const length = shape.reduce((product, size) => product * size, 1);
  // The only integers are MiniLM's positions.
  if (dtype === "i64") return BigInt64Array.from({ length }, (_, index) => BigInt(index));
  const random = seededRandom(seed);
  const middle = /norm\.weight$/i.test(name) ? 1 : 0;
  const values = new Float32Array(length);
  for (let index = 0; index < length; index++) values[index] = middle + (random(2001) - 1000) * 5e-5;
  if (dtype === "f32") return values;
  const halves = new Uint16Array(values.buffer);
  return new Uint16Array(length).map((_, index) => halves[2 * index + 1]);
}

function writeWeights() {
  const described = Object.entries(JSON.parse(readFileSync(join(folder, "parameters.json"), "utf8")));
  const parameters = described.map((entry, index) => {
    return { name: entry[0], bytes: new Uint8Array(makeWeight(entry, index + 1).buffer) };
  });
  writeParameters(weights, parameters);
}

function take(result) {
  const values = result.readSync();
  result.dispose();
  return values;
}

const tokensOf = (count, seed) => Array.from({ length: count }, seededRandom(seed).bind(null, 30_000));

/** Each gives a model's answers, and the flags and answer of the call that is timed. Calls repeat, so graphs form. */
const MODELS = {
  minilm(model) {
    const shapes = [
      [1, 32],
      [1, 32],
      [4, 19],
      [1, 32],
      [2, 128],
      [4, 19],
      [1, 7],
    ];
    const answers = shapes.map((shape, round) => {
      const ids = tokensOf(shape[0] * shape[1], round + 1);
      const inputs = [ids, ids.map(() => 1), ids.map(() => 0)].map((values) =>
        tensor(values.map(BigInt), shape, "i64"),
      );
      return take(model.callSync("encode", inputs));
    });
    const inputs = [tokensOf(32, 1), 1, 0].map((values) => `--input=1x32xi64=${values}`);
    const flags = ["--function=encode", ...inputs, "--expected_output=@expected.npy"];
    return { answers, flags, timed: { shape: [1, 32, 384], values: answers[0] } };
  },

  smollm2(model) {
    const newCache = (value) => tensor(new Float32Array(CACHE_SHAPE[0] * CACHE_SHAPE[1]).fill(value), CACHE_SHAPE);
    let cache = newCache(0);
    function step(name, tokens, position) {
      const [token, logits, next] = model.callSync(name, [tensor(Int32Array.from(tokens)), position, cache]);
      token.dispose();
      cache.dispose();
      cache = next;
      return take(logits);
    }
    const answers = [step("prefill", tokensOf(15, 1), 0)];
    for (const [index, token] of tokensOf(8, 2).entries()) answers.push(step("decode", [token], 15 + index));
    answers.push(take(cache));
    cache = newCache(0.25);
    const values = step("decode", [504], 15);
    const inputs = ["1xi32=504", 15, `${CACHE_SHAPE.join("x")}xf32=0.25`].map((input) => `--input=${input}`);
    const expected = ["(ignored)", "@expected.npy", "(ignored)"].map((output) => `--expected_output=${output}`);
    return {
      answers,
      flags: ["--function=decode", ...inputs, ...expected],
      timed: { shape: [1, values.length], values },
    };
  },
};

async function runOn(module, device) {
  const model = await load(join(folder, module), { device, parameters: { model: [weights] } });
  const outcome = MODELS[basename(folder)](model);
  model.dispose();
  return outcome;
}

if (!existsSync(weights)) writeWeights();
const cpu = await runOn("cpu.vmfb", "local-task");
const bytes = new Uint8Array(cpu.timed.values.buffer);
writeNpy(join(folder, "expected.npy"), { dtype: "f32", shape: cpu.timed.shape, bytes });
const flags = ["--parameters=model=weights.irpa", `--expected_f32_threshold=${TOLERANCE}`, ...cpu.flags];
writeFileSync(join(folder, "run.flags"), flags.join("\n"));

const gpu = await runOn(uri.startsWith("cuda") ? "cuda.vmfb" : "cpu.vmfb", uri);
let largestError = 0;
let largestValue = 0;
for (const [call, expected] of cpu.answers.entries()) {
  assert.equal(gpu.answers[call].length, expected.length);
  for (const [index, value] of expected.entries()) {
    largestError = Math.max(largestError, Math.abs(gpu.answers[call][index] - value));
    largestValue = Math.max(largestValue, Math.abs(value));
  }
}
const summary = `values up to ${largestValue.toFixed(2)} differ from the CPU's by ${largestError.toExponential(1)} at most`;
console.log(`in ${cpu.answers.length} results, ${summary}`);
assert.ok(largestError <= TOLERANCE && largestValue > 100 * TOLERANCE);
