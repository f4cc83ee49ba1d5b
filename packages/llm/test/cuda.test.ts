// This needs no GPU, and so only compiles.
import { readFileSync } from "node:fs";
import { compile } from "@rt/compiler-bridge";
import { addCudaKernels, GRAPH_FLAGS } from "@rt/compiler-bridge/internal";
import { writeProgram } from "@rt/graph/internal";
import { Parameters } from "@rt/io";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { writeCheckpoint } from "../../../test/support/llm/checkpoints.ts";
import { describeFolder } from "../src/models/folder.ts";
import { layoutOf } from "../src/models/layout.ts";
import { buildStage } from "../src/models/llama.ts";

const at = scratchFolder();

test("a model compiles for CUDA on rt's kernels, and never copies its cache", { timeout: 600_000 }, async () => {
  const checkpoint = describeFolder(writeCheckpoint(at("model"), "qwen3"));
  using parameters = Parameters.open(checkpoint.paths);
  const stage = { firstLayer: 0, endLayer: 2, kernels: true, target: "cuda" } as const;
  const graph = buildStage(checkpoint.architecture, layoutOf(checkpoint, parameters), stage);
  const files = { mlirPath: at("model.mlir"), weightsPath: at("model.irpa"), scope: "model" };
  const sources = writeProgram(graph, { ...files, ...stage });
  expect(sources.map(({ name }) => name).sort()).toEqual([
    "rt_cache_write_v1",
    "rt_linear_bf16_v1",
    "rt_norm_v1",
    "rt_paged_attention_v1",
    "rt_reduce_f32_v1",
    "rt_reduce_i32_v1",
  ]);
  await addCudaKernels(files.mlirPath, sources, {});
  using compiled = await compile(
    { text: readFileSync(files.mlirPath, "utf8") },
    { target: "cuda:sm_80", flags: GRAPH_FLAGS },
  );
  const content = readFileSync(compiled.path, "latin1");
  expect(content).toContain("hal.command_buffer.dispatch");
  expect(content).not.toMatch(/hal\.command_buffer\.copy_buffer|hal\.device\.queue\.copy/);
});
