import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { load, type Model, type Tensor, tensor } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { compileFixture, CPU_FLAGS, MODEL_CASES } from "../support/toolchain.ts";

const IDS = [0, 208, 214, 29, 19, 86, 176, 120, 120, 80, 120, 208, 37, 157, 191, 137];
const PREFILLED = 8;
const PAGE_TOKENS = 32;
const PAGE_ELEMENTS = 24_576;
const VOCABULARY = 256;

function fromHalf(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const magnitude = ((bits & 1023) + (exponent === 0 ? 0 : 1024)) * 2 ** (Math.max(exponent, 1) - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

/** Calls with i64 tensors, each given as its values and its rank, and then the caches. Gives a row of logits a token. */
async function logitsOf(
  model: Model,
  name: string,
  inputs: [number[], 1 | 2][],
  caches: Tensor[],
): Promise<number[][]> {
  const tensors = inputs.map(([values, rank]) =>
    tensor(BigInt64Array.from(values, BigInt), rank === 1 ? [values.length] : [1, values.length]),
  );
  using result = await model.call(name, [...tensors, ...caches]);
  for (const input of tensors) input.dispose();
  const logits = Array.from((await result.read()) as Uint16Array, fromHalf);
  return Array.from({ length: result.shape[1] }, (_, row) => logits.slice(row * VOCABULARY, (row + 1) * VOCABULARY));
}

function crossEntropy(rows: number[][]): number {
  const losses = IDS.slice(1).map(
    (id, at) => Math.log(rows[at].reduce((sum, x) => sum + Math.exp(x), 0)) - rows[at][id],
  );
  return losses.reduce((sum, loss) => sum + loss) / losses.length;
}

describe.runIf(existsSync(MODEL_CASES)).each([
  ["toy_llama", 1],
  ["toy_llama_tp2", 2],
])("%s", (name, deviceCount) => {
  test("keeps its cache from prefill through decode", { timeout: 600_000 }, async () => {
    const folder = join(MODEL_CASES, name);
    const devices = Array.from({ length: deviceCount }, (_, index) => `--iree-hal-target-device=local[${index}]`);
    const program = await compileFixture(join(folder, "model.mlir"), [...devices, ...CPU_FLAGS.slice(1)]);
    const files = readdirSync(folder).filter((file) => file.endsWith(".irpa"));
    using model = await load(program, {
      device: devices.map(() => "local-task"),
      parameters: { model: files.map((file) => join(folder, file)) },
    });
    const width = PAGE_ELEMENTS / deviceCount;
    const caches = devices.map(() => tensor(new Uint16Array(128 * width), [128, width], "f16"));
    const pages: [number[], 2] = [[0], 2];

    const prompt = [...IDS.slice(0, PREFILLED), ...Array(PAGE_TOKENS - PREFILLED).fill(0)];
    const rows = (await logitsOf(model, "prefill_bs1", [[prompt, 2], [[PREFILLED], 1], pages], caches)).slice(
      0,
      PREFILLED,
    );
    for (let at = PREFILLED; at < IDS.length; at++) {
      rows.push(...(await logitsOf(model, "decode_bs1", [[[IDS[at]], 2], [[at + 1], 1], [[at], 1], pages], caches)));
    }
    for (const cache of caches) cache.dispose();
    expect(Math.abs(crossEntropy(rows) - 0.582)).toBeLessThan(0.01);
  });
});
