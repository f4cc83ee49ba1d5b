// Unmodified transformers.js, with one `overrides` line. bench/transformers checks three more tasks.
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { distance, hubFolder, makeProject, type RunPipeline } from "../../bench/transformers/projects.ts";
import { MODEL } from "../../examples/minilm/embedder.ts";
import { i64, model, Random } from "../support/onnx/index.ts";

/** MiniLM with a seeded head of two classes. Protobuf merges the graphs of two files that are joined. */
function makeClassifier(encoder: string, folder: string) {
  mkdirSync(join(folder, "onnx"), { recursive: true });
  for (const file of ["tokenizer.json", "tokenizer_config.json"]) cpSync(join(encoder, file), join(folder, file));
  const config = JSON.parse(readFileSync(join(encoder, "config.json"), "utf8"));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...config, id2label: { 0: "no", 1: "yes" } }));
  const head = model(
    (g) => {
      const first = g.op("Gather", ["last_hidden_state", i64(0)], { axis: 1 });
      g.output(g.node("MatMul", [first, new Random(1).tensor("f32", [384, 2], -0.2, 0.2)], ["logits"])[0], "f32", [
        "batch_size",
        2,
      ]);
    },
    { opset: 11 },
  );
  writeFileSync(join(folder, "onnx/model.onnx"), Buffer.concat([readFileSync(join(encoder, "onnx/model.onnx")), head]));
  return folder;
}

describe.runIf(process.env.RT_TEST_MODELS)("transformers.js", { timeout: 600_000 }, () => {
  let [scratch, encoder] = ["", ""];
  let both: RunPipeline[] = [];
  beforeAll(async () => {
    scratch = mkdtempSync(join(tmpdir(), "rt-transformers-"));
    encoder = await hubFolder(MODEL, "onnx/model.onnx");
    both = [await makeProject(join(scratch, "rt"), "rt"), await makeProject(join(scratch, "peer"), "peer")];
  });
  afterAll(() => rmSync(scratch, { recursive: true, force: true }));

  async function expectSameAnswer(task: string, folder: string) {
    const [actual, expected] = await Promise.all(both.map((run) => run(task, folder)));
    expect(distance(actual.answer, expected.answer)).toBeLessThan(1e-4);
    return actual.answer;
  }

  test("has no binary of onnxruntime's", () => {
    const files = readdirSync(join(scratch, "rt/node_modules/onnxruntime-node/"));
    expect(files).toContain("api.txt");
    expect(files).not.toContain("bin");
  });

  test("gives the same embeddings", async () => {
    expect((await expectSameAnswer("feature-extraction", encoder))[1]).toHaveLength(384);
  });

  test("gives the same classes", async () => {
    const classes = await expectSameAnswer("text-classification", makeClassifier(encoder, join(scratch, "classifier")));
    expect(classes[0].map(({ label }) => label).sort()).toEqual(["no", "yes"]);
  });
});
