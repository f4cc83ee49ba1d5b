// Times the engine on a checkpoint with the shapes of Llama 3.1 8B and seeded random weights in f16.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { Precision } from "@rt/compiler-bridge";
import { writeParameters } from "@rt/formats";
import { bytesOf, elementsOf } from "@rt/graph/internal";
import { type Engine, openEngine } from "@rt/llm";
import { randomNumbers, shapesOf } from "../../test/support/llm/checkpoints.ts";

const USAGE = `usage: pnpm tsx bench/llm/shapes.ts FOLDER [--device URI] [--precision TYPE] [--layers N]
The checkpoint is written to FOLDER unless it is there. With 32 layers it takes 16 GB, and as much again in rt's cache.`;
const [CONTEXT, STEPS, ROUNDS] = [128, 16, 3];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { device: { type: "string" }, precision: { type: "string" }, layers: { type: "string", default: "32" } },
});
if (positionals.length !== 1) {
  console.error(USAGE);
  process.exit(2);
}

function writeModel(folder: string): void {
  const config = {
    ...{ model_type: "llama", vocab_size: 128_256, hidden_size: 4096, intermediate_size: 14_336, rms_norm_eps: 1e-5 },
    ...{ num_hidden_layers: Number(values.layers), num_attention_heads: 32, num_key_value_heads: 8 },
    ...{ max_position_embeddings: 8192, rope_theta: 500_000, eos_token_id: 128_009 },
  };
  // Its length is odd, so that the rows which repeat it differ.
  const random = randomNumbers(1);
  const pattern = bytesOf(
    elementsOf(
      "f16",
      Array.from({ length: 1_000_003 }, () => 0.03 * random()),
    ),
  );
  const repeated = Buffer.alloc(8 * pattern.length, pattern);
  const tensors = Object.entries(shapesOf(config)).map(([name, shape], index) => {
    const read = (offset: number, length: number): Uint8Array =>
      repeated.subarray((offset + 2002 * index) % pattern.length).subarray(0, length);
    const content = shape.length === 1 ? { splat: bytesOf(elementsOf("f16", [1])) } : { read };
    return { name, shape, dtype: "f16", byteLength: 2 * shape[0] * (shape[1] ?? 1), ...content };
  });
  mkdirSync(folder, { recursive: true });
  writeParameters(join(folder, "model.safetensors"), tensors);
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
}

/** The time to the first tokens, and of a step after that. */
async function measure(engine: Engine, batch: number): Promise<number[]> {
  const start = performance.now();
  const times = Array<number>(STEPS + 1).fill(0);
  const answers = Array.from({ length: batch }, async () => {
    const prompt = Array.from({ length: CONTEXT }, () => Math.floor(Math.random() * engine.vocabularySize));
    let step = 0;
    for await (const _ of engine.generate(prompt, { temperature: 0, ignoreEos: true, maxTokens: STEPS + 1 }))
      times[step++] = performance.now();
  });
  await Promise.all(answers);
  return [times[0] - start, (times[STEPS] - times[0]) / STEPS];
}

const [folder] = positionals;
if (!existsSync(join(folder, "config.json"))) writeModel(folder);
const precision = values.precision as Precision | undefined;
using engine = await openEngine(folder, { device: values.device, precision, pages: 512, batchTokens: 32 * CONTEXT });
console.log(`| Batch | Prefill of ${CONTEXT} each, ms | One step, ms |\n| --- | --- | --- |`);
for (const batch of [1, 4, 32]) {
  const rounds: number[][] = [];
  for (let round = 0; round <= ROUNDS; round++) rounds.push(await measure(engine, batch));
  const medians = [0, 1].map(
    (column) =>
      rounds
        .slice(1)
        .map((round) => round[column])
        .sort((a, b) => a - b)[ROUNDS >> 1],
  );
  console.log(`| ${[batch, ...medians.map((ms) => ms.toPrecision(3))].join(" | ")} |`);
}
