// Checks a small language model on cuda://0. It compiles the model first. usage: llm.ts FOLDER NAME
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Engine, openEngine } from "@rt/llm";
import { casesOf, EXPECTED, expectGreedy, PROMPTS } from "../../support/llm/answers.ts";
import { writeCheckpoint, writeMixedGguf, writeWideCheckpoint } from "../../support/llm/checkpoints.ts";

const [folder, name] = process.argv.slice(2);
const DEVICE = "cuda://0";
/** Of a log-probability. bf16 keeps 8 bits, and the other types 11. */
const TOLERANCE = /mistral|mixed/.test(name) ? 0.03 : 0.25;

function write(path: string): string {
  mkdirSync(folder, { recursive: true });
  if (name === "mixed") return writeMixedGguf(`${path}.gguf`);
  return name in EXPECTED ? writeCheckpoint(path, name) : writeWideCheckpoint(path, name.replace("wide-", ""));
}

/** Alone and together, which takes the forms for few rows and for many. */
async function scoresOf(engine: Engine): Promise<number[]> {
  const together = await Promise.all([...PROMPTS, ...PROMPTS].map((prompt) => engine.score(prompt)));
  return [...together.flat(), ...(await engine.score(PROMPTS[1].slice(0, 3))), ...(await engine.score(PROMPTS[1]))];
}

const path = write(join(folder, name));
using exact = await openEngine(path, {
  ...{ device: name === "qwen3" ? [DEVICE, DEVICE] : DEVICE, precision: "f32" },
  ...(name in EXPECTED && { pages: 7, batchTokens: 64 }),
});
if (name in EXPECTED) {
  await expectGreedy(exact, casesOf(name));
  console.log("gives transformers' tokens in f32");
}
using usual = await openEngine(path, { device: DEVICE });
const [expected, actual] = [await scoresOf(exact), await scoresOf(usual)];
const difference = Math.max(...expected.map((score, index) => Math.abs(score - actual[index])));
console.log(`by default, log-probabilities differ from those by ${difference.toPrecision(2)}`);
assert.ok(difference <= TOLERANCE);
