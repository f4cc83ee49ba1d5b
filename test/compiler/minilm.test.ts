import { compile } from "@rt/compiler-bridge";
import { describe, expect, test } from "vitest";
import { Embedder, MODEL } from "../../examples/minilm/embedder.ts";
import { hubFile } from "../../examples/support/hub.ts";
import { i64, openInPeer, valuesOf } from "../support/onnx/index.ts";
import { ROOT, runProcess } from "../support/run-process.ts";

/** "The cat sat on the mat.", as BERT's own tokenizer gives it. */
const CAT = [101, 1996, 4937, 2938, 2006, 1996, 13523, 1012, 102];

async function expectAsOnnxRuntime(sentences: number[][], embeddings: ArrayLike<number>[]): Promise<void> {
  using peer = await openInPeer(await hubFile(MODEL, "onnx/model.onnx"));
  const expected: number[] = [];
  // One sentence at a time, and so with no padding.
  for (const ids of sentences) {
    const shape = [1, ids.length];
    const inputs = { input_ids: i64(ids, shape), attention_mask: i64(1, shape), token_type_ids: i64(0, shape) };
    const sum = Array<number>(384).fill(0);
    valuesOf((await peer.run(inputs)).last_hidden_state).forEach((value, index) => (sum[index % 384] += value));
    const length = Math.hypot(...sum);
    expected.push(...sum.map((value) => value / length));
  }
  const actual = embeddings.flatMap((embedding) => Array.from(embedding));
  expect(actual).toHaveLength(sentences.length * 384);
  expect(Math.max(...actual.map((value, index) => Math.abs(value - expected[index])))).toBeLessThan(1e-3);
}

async function runExample(name: string, ...flags: string[]): Promise<string> {
  const command = [process.execPath, "--import=tsx", `examples/minilm/${name}`, ...flags];
  const { status, stdout, output } = await runProcess(command, { cwd: ROOT, seconds: 850 });
  expect(status, output).toBe(0);
  return stdout;
}

describe.runIf(process.env.RT_TEST_MODELS)("MiniLM", { timeout: 900_000 }, () => {
  test("in ten lines agrees with onnxruntime, and is then in the cache", async () => {
    await expectAsOnnxRuntime([CAT], [JSON.parse(await runExample("quick.ts"))]);
    using again = await compile(await hubFile(MODEL, "onnx/model.onnx"));
    expect(again.cached).toBe(true);
  });

  test("agrees with onnxruntime on batches of several shapes", async () => {
    using embedder = await Embedder.open();
    expect(embedder.tokenize("The cat sat on the mat.")).toEqual(CAT);
    const batches = [
      ["", "Größe, 寿司 and naïve cafés!", "How do I run a compiled model from JavaScript?"],
      ["far too long ".repeat(300)],
    ];
    const embeddings = [...(await embedder.embed(batches[0])), ...(await embedder.embed(batches[1]))];
    await expectAsOnnxRuntime(
      batches.flat().map((text) => embedder.tokenize(text)),
      embeddings,
    );
  });

  test.for([[], ["--quantized"]])("ranks the documents about pets first, with %j", async (flags) => {
    const [, first, second] = (await runExample("search.ts", ...flags)).split("\n");
    expect([first, second]).toEqual(Array(2).fill(expect.stringMatching(/kitten|dogs/)));
  });
});
