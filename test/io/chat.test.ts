// RT_TEST_LARGE=1 runs this: it downloads 270 MB and compiles for a minute or so. RT_SMOLLM2 names the folder that
// models/smollm2.py wrote; without it that script is run, and needs models/requirements.txt in RT_PYTHON or python3.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { cacheFolder } from "@rt/compiler-bridge";
import { beforeAll, describe, expect, test } from "vitest";
import { ChatModel } from "../../examples/chat/chat-model.ts";
import { Conversation, type Piece, type ReplyOptions } from "../../examples/chat/conversation.ts";

const ROOT = join(import.meta.dirname, "../..");
const QUESTION = "Why is the sky blue?";

describe.runIf(process.env.RT_TEST_LARGE === "1")("the chat example", { timeout: 600_000 }, () => {
  const folder = process.env.RT_SMOLLM2 ?? join(cacheFolder(), "smollm2");
  const program = join(folder, "model.mlir");
  let model: ChatModel;
  let reference: { tokens: number[]; text: string };

  beforeAll(async () => {
    const expected = join(folder, "expected.json");
    if (!existsSync(expected)) {
      await promisify(execFile)(process.env.RT_PYTHON ?? "python3", [join(ROOT, "models/smollm2.py"), folder]);
    }
    reference = JSON.parse(readFileSync(expected, "utf8"));
    model = await ChatModel.open(program);
    return () => model[Symbol.dispose]();
  }, 1_800_000);

  async function answer(conversation: Conversation, message: string, options: ReplyOptions): Promise<Piece[]> {
    const pieces: Piece[] = [];
    for await (const piece of conversation.reply(message, options)) pieces.push(piece);
    return pieces;
  }

  test("gives the reference's 32 greedy tokens while another conversation runs", async () => {
    using first = new Conversation(model);
    using second = new Conversation(model);
    const [sky, other] = await Promise.all([
      answer(first, QUESTION, { maxTokens: 32 }),
      answer(second, "What is the capital of France?", { maxTokens: 12 }),
    ]);
    expect(sky.map(({ token }) => token)).toEqual(reference.tokens);
    expect(sky).toHaveLength(32);
    expect(sky.map(({ text }) => text).join("")).toBe(reference.text);
    expect(other.map(({ text }) => text).join("")).toContain("Paris");
  });

  test("goes on after an abort in the middle of a call", async () => {
    using conversation = new Conversation(model);
    const aborted = answer(conversation, "Tell me a long story. ".repeat(20), { signal: AbortSignal.timeout(20) });
    await expect(aborted).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
    const pieces = await answer(conversation, QUESTION, { maxTokens: 6 });
    expect(pieces.map(({ token }) => token)).toEqual(reference.tokens.slice(0, 6));
  });

  test("remembers earlier turns", async () => {
    using conversation = new Conversation(model);
    await answer(conversation, "My dog is called Biscuit.", { maxTokens: 4 });
    const pieces = await answer(conversation, "What is my dog called?", { maxTokens: 12 });
    expect(pieces.map(({ text }) => text).join("")).toContain("Biscuit");
  });

  test("stops at Ctrl-C", async () => {
    const args = ["--import", "tsx", "examples/chat/main.ts", program, QUESTION];
    const child = spawn(process.execPath, args, { cwd: ROOT, stdio: ["ignore", "pipe", "inherit"] });
    const [start] = await once(child.stdout, "data");
    child.kill("SIGINT");
    expect(String(start)).toMatch(/^The/);
    expect(await once(child, "exit")).toEqual([130, null]);
  });
});
