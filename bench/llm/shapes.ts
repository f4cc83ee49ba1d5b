// Times the engine beside PyTorch, on a checkpoint with the shapes of Llama 3.1 8B and seeded random weights in f16.
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import type { Precision } from "@rt/compiler-bridge";
import { writeParameters } from "@rt/formats";
import { bytesOf, elementsOf } from "@rt/graph/internal";
import { openEngine, startServer } from "@rt/llm";
import { randomNumbers, shapesOf } from "../../test/support/llm/checkpoints.ts";
import { startPeer } from "../gpu/peer.ts";
import { figureOf } from "../speed/measure.ts";

const USAGE = `usage: pnpm tsx bench/llm/shapes.ts FOLDER [--device URI] [--precision TYPE] [--layers N]
The checkpoint is written to FOLDER unless it is there. With 32 layers it takes 16 GB, and as much again in rt's cache.`;
const [VOCABULARY, CONTEXT, STEPS, ROUNDS, WARM_UP_MS] = [128_256, 128, 16, 5, 500];

/** Prompts go in chunks. The first answers must not end before the last has taken its timed steps. */
const TOKENS = 2 * STEPS;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    device: { type: "string", default: "cuda://0" },
    precision: { type: "string" },
    layers: { type: "string", default: "32" },
  },
});
if (positionals.length !== 1) {
  console.error(USAGE);
  process.exit(2);
}

function writeModel(folder: string): void {
  const config = {
    ...{
      model_type: "llama",
      vocab_size: VOCABULARY,
      hidden_size: 4096,
      intermediate_size: 14_336,
      rms_norm_eps: 1e-5,
    },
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

/** Gives an item for each token of an answer. */
type Generate = (prompt: number[]) => AsyncIterable<unknown>;

async function* throughServer(url: string, prompt: number[]): AsyncIterable<unknown> {
  const body = JSON.stringify({ prompt, temperature: 0, ignore_eos: true, max_tokens: TOKENS, stream: true });
  const sent = request(`${url}/v1/completions`, { method: "POST", headers: { "content-type": "application/json" } });
  const [response] = (await once(sent.end(body), "response")) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(await text(response));
  for await (const line of createInterface(response)) if (line.startsWith("data: {")) yield line;
}

/** The time to the first tokens, and of a step after that. */
async function measureOnce(generate: Generate, batch: number): Promise<number[]> {
  const start = performance.now();
  const times = Array<number>(TOKENS).fill(0);
  const answers = Array.from({ length: batch }, async () => {
    const prompt = Array.from({ length: CONTEXT }, () => Math.floor(Math.random() * VOCABULARY));
    let step = 0;
    for await (const _ of generate(prompt)) times[step++] = performance.now();
  });
  await Promise.all(answers);
  return [times[0] - start, (times[STEPS] - times[0]) / STEPS];
}

async function measure(generate: Generate, batch: number): Promise<number[]> {
  for (const end = performance.now() + WARM_UP_MS; performance.now() < end;) await measureOnce(generate, batch);
  const rounds: number[][] = [];
  while (rounds.length < ROUNDS) rounds.push(await measureOnce(generate, batch));
  return [0, 1].map((column) => figureOf(rounds.map((round) => round[column])).median);
}

const [folder] = positionals;
if (!existsSync(join(folder, "config.json"))) writeModel(folder);
using pytorch = await startPeer();
const precision = values.precision as Precision | undefined;
using engine = await openEngine(folder, { device: values.device, precision });
const server = await startServer({ engine, port: 0 });
const options = { temperature: 0, ignoreEos: true, maxTokens: TOKENS };
const print = (...cells: (string | number)[]): void => console.log(`| ${cells.join(" | ")} |`);

print("Batch", `Prefill of ${CONTEXT} each, ms`, "One step, ms", "Server: first token, ms", "Server: tokens/s");
print(...Array<string>(5).fill("---"));
for (const batch of [1, 4, 32]) {
  const cells: string[] = [];
  for (const [index, own] of (await measure((prompt) => engine.generate(prompt, options), batch)).entries()) {
    const sizes = [Number(values.layers), batch, ...(index === 0 ? [0, CONTEXT] : [CONTEXT, 1])];
    const peer = await pytorch.time("llama", sizes, "f16", WARM_UP_MS);
    cells.push(`${own.toPrecision(3)}, ${peer.toPrecision(3)}: ${(own / peer).toFixed(2)}`);
  }
  const [first, step] = await measure((prompt) => throughServer(server.url, prompt), batch);
  print(batch, ...cells, first.toPrecision(3), Math.round((1000 * batch) / step));
}
await server.close();
