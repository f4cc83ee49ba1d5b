// `rt serve` and `rt chat`. With RT_TEST_MODELS, also on real models from huggingface.co.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { openEmbedder, openEngine } from "@rt/llm";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { RT, runProcess } from "../../../test/support/run-process.ts";
import { collect } from "../../../test/support/llm/answers.ts";
import { writeCheckpoint } from "../../../test/support/llm/checkpoints.ts";

const folder = writeCheckpoint(scratchFolder()("toy"), "llama2");

async function serve(...args: string[]): Promise<[OpenAI, ChildProcess]> {
  const child = spawn(RT, ["serve", "--port=0", ...args], {
    env: { ...process.env, RT_API_KEY: "secret" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [line] = await Promise.race([once(child.stdout, "data"), once(child, "exit")]);
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(String(line)) ?? expect.fail(`it ended with ${line}`);
  return [new OpenAI({ baseURL: `${url}/v1`, apiKey: "secret", maxRetries: 0 }), child];
}

test("rt serve takes its key from the environment, and drains on SIGTERM", async () => {
  const [client, child] = await serve(folder);
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual(["toy"]);
  await expect(client.withOptions({ apiKey: "other" }).models.list()).rejects.toMatchObject({ status: 401 });
  const stream = await client.completions.create({
    model: "toy",
    prompt: "a",
    max_tokens: 250,
    n: 32,
    logit_bias: { 258: -100 },
    stream: true,
  });
  const exit = once(child, "exit");
  child.kill("SIGTERM");
  let tokens = 0;
  for await (const _ of stream) tokens++;
  expect([tokens, await exit]).toEqual([32 * 250, [0, null]]);
});

test("rt chat keeps a conversation, and forgets its start when the context is full", async () => {
  using engine = await openEngine(folder);
  const messages = [{ role: "system", content: "Be brief." }];
  for (const content of ["Hello", "And?"]) {
    const tokens = await collect(engine, [...messages, { role: "user", content }], { temperature: 0, maxTokens: 8 });
    messages.push({ role: "user", content }, { role: "assistant", content: tokens.map(({ text }) => text).join("") });
  }
  const command = [RT, "chat", folder, "--temperature=0", "--max_tokens=8", "--system=Be brief."];
  const { status, stdout, stderr } = await runProcess(command, { input: `Hello\r\n\nAnd?\n${"x".repeat(180)}\n` });
  expect(stdout.startsWith(`${messages[2].content}\n${messages[4].content}\n`)).toBe(true);
  expect([status, stderr]).toEqual([0, expect.stringContaining("the oldest turn is forgotten")]);
  expect((await runProcess([...command, "Hello"])).stdout).toBe(`${messages[2].content}\n`);
});

test.each([
  [["serve"], "expected one model"],
  [["serve", "absent.gguf"], 'there is no file or folder "absent.gguf"'],
  [["chat", "model.vmfb"], "needs its weights in --parameters"],
])("rt %j says what is wrong", async (args, message) => {
  expect(await runProcess([RT, ...args])).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});

describe.runIf(process.env.RT_TEST_MODELS)("from the hub", { timeout: 600_000 }, () => {
  test("SmolLM2 gives transformers' answer", async () => {
    const command = [
      RT,
      "chat",
      "HuggingFaceTB/SmolLM2-135M-Instruct",
      "Why is the sky blue?",
      "--temperature=0",
      "--max_tokens=13",
    ];
    const { output } = await runProcess(command, { seconds: 500 });
    expect(output).toBe("The sky is blue because of a process called Rayleigh scattering.\n");
  });

  test("MiniLM gives transformers' embeddings, alone and in batches", async () => {
    const model = "Xenova/all-MiniLM-L6-v2";
    const [client] = await serve(model);
    const texts = [
      "This is an example sentence",
      "Each sentence is converted",
      "Hi",
      "a longer one ".repeat(30),
      "[SEP]",
    ];
    const { data } = await client.embeddings.create({ model, input: texts });
    [0.0677, 0.0635, 0.0487].forEach((value, at) => expect(data[0].embedding[at]).toBeCloseTo(value, 3));
    using embedder = await openEmbedder(model);
    for (const [index, text] of texts.entries()) {
      const [alone] = await embedder.embed([text]);
      expect(alone.reduce((dot, value, at) => dot + value * data[index].embedding[at], 0)).toBeCloseTo(1, 5);
    }
    expect(embedder.tokenize("[SEP]").filter((token) => token === 102)).toHaveLength(1);
    await expect(client.embeddings.create({ model, input: "word ".repeat(600) })).rejects.toMatchObject({
      code: "context_length_exceeded",
    });
    await expect(client.embeddings.create({ model, input: [101, 40_000] })).rejects.toMatchObject({ status: 400 });
  });
});
