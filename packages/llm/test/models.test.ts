import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bytesOf } from "@rt/graph/internal";
import { type Engine, openEngine } from "@rt/llm";
import { liveObjects, openDevice } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { casesOf, collect, EXPECTED, expectGreedy, greedy, PROMPTS } from "../../../test/support/llm/answers.ts";
import { MODELS, tensorsOf, writeCheckpoint, writeMixedGguf } from "../../../test/support/llm/checkpoints.ts";
import { writeGguf } from "../../../test/support/llm/gguf.ts";

const at = scratchFolder();
const folderOf = (model: string): string => writeCheckpoint(at(model), model);

async function expectScores(engine: Engine, model: string, tolerance: number): Promise<void> {
  const scores = await engine.score(PROMPTS[2]);
  expect(scores).toHaveLength(32);
  expect(Math.max(...scores.map((score, index) => Math.abs(score - EXPECTED[model].scores[index])))).toBeLessThan(
    tolerance,
  );
}

test.each(Object.keys(MODELS))(
  "%s gives transformers' tokens alone, batched, in chunks, with a cached prefix and too few pages",
  async (model) => {
    using engine = await openEngine(folderOf(model), { pages: 7, batchTokens: 64 });
    await expectGreedy(engine, casesOf(model));
    const { reusedTokens, preemptions } = engine.statistics();
    expect([reusedTokens > 80, preemptions > 0]).toEqual([true, true]);
    await expectScores(engine, model, 1e-3);
  },
);

test("a model is split over two devices, which the caller may dispose at once, and leaves nothing behind", async () => {
  const before = liveObjects();
  const device = await openDevice("local-sync");
  const engine = await openEngine(folderOf("qwen3"), { device: [device, "local-task"] }).finally(() =>
    device.dispose(),
  );
  await expectGreedy(engine, casesOf("qwen3"));
  engine.dispose();
  expect(liveObjects()).toEqual(before);
});

test("one logit that is NaN fails a greedy request", async () => {
  const tensors = tensorsOf("llama2");
  tensors.find(({ name }) => name === "lm_head.weight")?.bytes?.fill(255, 100 * 256, 101 * 256);
  using engine = await openEngine(writeCheckpoint(at("one"), "llama2", {}, tensors), { pages: 7 });
  await expect(greedy(engine, [1, 2], 1)).rejects.toThrow("the model gave a logit of NaN");
});

test("the form for devices with no kernels of rt's gives the same tokens", async () => {
  using engine = await openEngine(folderOf("qwen2"), { kernels: false, pages: 7, batchTokens: 32 });
  await expectGreedy(engine, casesOf("qwen2"));
  await expectScores(engine, "qwen2", 1e-3);
});

describe("a GGUF file", () => {
  test("of Qwen, in two parts, gives the checkpoint's tokens", async () => {
    writeGguf(at("qwen3-00001-of-00002.gguf"), MODELS.qwen3[1], tensorsOf("qwen3").slice(0, 9));
    using engine = await openEngine(
      writeGguf(at("qwen3-00002-of-00002.gguf"), { model_type: "" }, tensorsOf("qwen3").slice(9)),
      { pages: 7 },
    );
    await expectGreedy(engine, casesOf("qwen3"));
  });

  test("of Llama 3, with paired rows and a tensor of frequencies, does too", async () => {
    const tensors = tensorsOf("llama3").map((tensor) => {
      const sourceRow = (row: number): number => (row & ~15) + ((row & 15) >> 1) + 8 * (row & 1);
      const bytes = tensor.bytes?.map((_, index, source) => source[128 * sourceRow(index >> 7) + (index & 127)]);
      return /[qk]_proj/.test(tensor.name) ? { ...tensor, bytes } : tensor;
    });
    const divisors = new Float32Array(8).map((_, pair) => {
      const smooth = Math.min(Math.max((64 / (2 * Math.PI * 500 ** (pair / 8)) - 1) / 3, 0), 1);
      return 1 / ((1 - smooth) / 8 + smooth);
    });
    tensors.push({ name: "rope_freqs.weight", dtype: "f32", shape: [8], bytes: bytesOf(divisors) });
    using engine = await openEngine(writeGguf(at("llama3.gguf"), MODELS.llama3[1], tensors), { pages: 7 });
    await expectGreedy(engine, casesOf("llama3"));
  });

  test("with every quantized type gives transformers' probabilities, but for the rounding of activations", async () => {
    using engine = await openEngine(writeMixedGguf(at("mixed.gguf")));
    await expectScores(engine, "mixed", 0.06);
    const together = await Promise.all(PROMPTS.map((ids) => greedy(engine, ids, 20)));
    for (const [index, ids] of PROMPTS.entries()) expect(await greedy(engine, ids, 20)).toEqual(together[index]);
  });
});

test("a config with a byte-order mark, in the form of transformers 5, is the same model", async () => {
  const { rope_theta, rope_scaling, ...rest } = MODELS.llama3[1];
  const path = join(writeCheckpoint(at("newer"), "llama3"), "config.json");
  writeFileSync(path, `\ufeff${JSON.stringify({ ...rest, rope_parameters: { rope_theta, ...Object(rope_scaling) } })}`);
  using engine = await openEngine(path, { pages: 7 });
  await expectGreedy(engine, casesOf("llama3"));
});

test("weights that hold NaN fail the request, and no other", async () => {
  const tensors = tensorsOf("llama2");
  tensors[0].bytes?.fill(255, 7 * 256, 8 * 256);
  using engine = await openEngine(writeCheckpoint(at("spoilt"), "llama2", {}, tensors), { pages: 7 });
  for (const temperature of [0, 1])
    await expect(collect(engine, Array(40).fill(7), { temperature })).rejects.toThrow("the model gave a logit of NaN");
  await expectGreedy(engine, casesOf("llama2").slice(0, 1));
});

test.each([
  [{ model_type: "gemma2" }, 'has the architecture "gemma2", but rt runs only llama, mistral, qwen2, qwen3'],
  [{ hidden_act: "gelu" }, "the activation gelu"],
  [{ rope_scaling: { type: "dynamic", factor: 2 } }, 'rotary scaling of the type "dynamic"'],
  [{ quantization_config: { quant_method: "awq" } }, "weights quantized by awq"],
  [{ hidden_size: "64" }, '"hidden_size" of the config.json'],
  [{ intermediate_size: 128 }, /gate_proj.weight of .* is 96x64 of f32, but the model's config asks for 128x64/],
  [{ num_hidden_layers: 3 }, "has no tensor model.layers.2."],
  [{ num_hidden_layers: 1 }, 'has the tensor "model.layers.1.'],
])("a checkpoint with %j is refused", async (changes, message) => {
  const before = liveObjects();
  await expect(openEngine(writeCheckpoint(at("wrong"), "llama2", changes, tensorsOf("llama2")))).rejects.toThrow(
    message,
  );
  expect(liveObjects()).toEqual(before);
});

test("other wrong files and options are refused by name", async () => {
  const gguf = (changes: object, more = {}): string =>
    writeGguf(at("wrong.gguf"), { ...MODELS.llama2[1], ...changes }, tensorsOf("llama2"), more);
  await expect(openEngine(gguf({ model_type: "phi3" }))).rejects.toThrow('the architecture "phi3"');
  await expect(openEngine(gguf({}, { "llama.expert_count": 8 }))).rejects.toThrow("a mixture of experts");
  truncateSync(gguf({}), readFileSync(at("wrong.gguf")).length - 1000);
  await expect(openEngine(at("wrong.gguf"))).rejects.toThrow("cut short");
  await expect(openEngine(at("page.gguf", "<!DOCTYPE html><html>"))).rejects.toThrow("expected a .gguf file");
  await expect(openEngine(at("absent"))).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(openEngine(folderOf("llama2"), { devices: [] } as object)).rejects.toThrow('"devices"');
  await expect(openEngine(folderOf("llama2"), { device: Array(3).fill("local-sync") })).rejects.toThrow(
    "too few for 3 devices",
  );
});
