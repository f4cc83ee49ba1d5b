// Models that are not in this repository. RT_LLM_CASES names a folder with sharktank's exports and transformers' answers.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { compile } from "@rt/compiler-bridge";
import { type Engine, type EngineOptions, openEngine } from "@rt/llm";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { compileFixture, CPU_FLAGS, MODEL_CASES } from "../../../test/support/toolchain.ts";
import { type Case, expectGreedy, greedy } from "../../../test/support/llm/answers.ts";

const CASES = process.env.RT_LLM_CASES ?? "/nonexistent";
const at = scratchFolder();
const toyCases = (): Case[] => JSON.parse(readFileSync(join(CASES, "exports/toy/expected.json"), "utf8"));

async function expectToy(open: (options: EngineOptions) => Promise<Engine>): Promise<void> {
  using roomy = await open({});
  await expectGreedy(roomy, toyCases());
  using cramped = await open({ pages: 9, batchTokens: 32 });
  await expectGreedy(cramped, toyCases());
  expect(cramped.statistics().preemptions).toBeGreaterThan(0);
}

describe.runIf(existsSync(CASES))("transformers' tokens come from", { timeout: 600_000 }, () => {
  for (const name of ["toy-prefix", "toy", "toy-pp2"]) {
    test.runIf(name === "toy-prefix" || process.env.RT_TEST_LARGE)(`the export ${name}`, async () => {
      const text = gunzipSync(readFileSync(join(CASES, "exports", name, "model.mlir.gz"))).toString();
      using module = await compile({ text }, { target: name === "toy-pp2" ? ["cpu", "cpu"] : "cpu" });
      const source = {
        module,
        config: join(CASES, "exports", name, "config.json"),
        parameters: join(CASES, "exports/toy/model.irpa"),
      };
      await expectToy((options) => openEngine(source, options));
      const other = at("config.json", readFileSync(source.config, "utf8").replaceAll(/\b4\b/g, "8"));
      await expect(openEngine({ ...source, config: other })).rejects.toThrow("the module has no function prefill_bs8");
    });
  }

  test("the same model as a checkpoint", () =>
    expectToy((options) => openEngine(join(CASES, "toy-checkpoint"), options)));
});

test.runIf(existsSync(MODEL_CASES))(
  "toy_llama gives the same tokens in two shards as in one",
  { timeout: 600_000 },
  async () => {
    async function answersOf(name: string, shards: number): Promise<number[][]> {
      const folder = join(MODEL_CASES, name);
      const devices = Array.from({ length: shards }, (_, index) => `--iree-hal-target-device=local[${index}]`);
      const paged_kv_cache = {
        ...{ block_seq_stride: 32, device_block_count: 16, kv_cache_dtype: "float16" },
        paged_kv_block_size_elements_per_device: devices.map(() => 24_576 / shards),
      };
      using engine = await openEngine({
        module: await compileFixture(join(folder, "model.mlir"), [...devices, ...CPU_FLAGS.slice(1)]),
        config: { max_seq_len: 128, prefill_batch_sizes: [1], decode_batch_sizes: [1], paged_kv_cache },
        parameters: readdirSync(folder).flatMap((file) => (file.endsWith(".irpa") ? join(folder, file) : [])),
      });
      return await Promise.all([[0], [0, 208, 214, 29, 19, 86, 176, 120]].map((ids) => greedy(engine, ids, 16)));
    }
    const whole = await answersOf("toy_llama", 1);
    expect(new Set(whole.flat()).size).toBeGreaterThan(8);
    expect(await answersOf("toy_llama_tp2", 2)).toEqual(whole);
  },
);
