import { setTimeout } from "node:timers/promises";
import { type Engine, openEngine } from "@rt/llm";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { Sampler, type SamplingOptions } from "../src/engine/sampler.ts";
import { casesOf, collect, expectGreedy, PROMPTS } from "../../../test/support/llm/answers.ts";
import { writeCheckpoint } from "../../../test/support/llm/checkpoints.ts";

const folder = writeCheckpoint(scratchFolder()("model"), "llama2");
const textOf = (tokens: readonly { text: string }[]): string => tokens.map(({ text }) => text).join("");
let engine: Engine;
beforeAll(async () => {
  engine = await openEngine(folder);
  return () => engine.dispose();
});

describe("sampling", () => {
  const LOGITS = Float32Array.from([0.1, 0.4, 0.3, 0.2], Math.log);

  test.each<[SamplingOptions, number[]]>([
    [{}, [0.1, 0.4, 0.3, 0.2]],
    [{ temperature: 0.5 }, [1 / 30, 16 / 30, 9 / 30, 4 / 30]],
    [{ temperature: 1e-30 }, [0, 1, 0, 0]],
    [{ topK: 2 }, [0, 4 / 7, 3 / 7, 0]],
    [{ topK: 99 }, [0.1, 0.4, 0.3, 0.2]],
    [{ topP: 0.75 }, [0, 4 / 9, 3 / 9, 2 / 9]],
    [{ topP: 0 }, [0, 1, 0, 0]],
    [{ topK: 3, topP: 0.75 }, [0, 4 / 7, 3 / 7, 0]],
    [{ logitBias: { 1: -100 } }, [1 / 6, 0, 3 / 6, 2 / 6]],
  ])("with %j draws each token as often as it should", (options, shares) => {
    const [sampler, counts] = [new Sampler({ ...options, seed: 1 }, []), [0, 0, 0, 0]];
    for (let draw = 0; draw < 10_000; draw++) counts[sampler.sample(LOGITS.slice())]++;
    shares.forEach((share, token) =>
      expect(Math.abs(counts[token] / 10_000 - share)).toBeLessThanOrEqual(share && 0.015),
    );
  });

  test.each<[SamplingOptions, number[]]>([
    [{ presencePenalty: 0.5 }, [1, 2, 1, 1, 1]],
    [{ frequencyPenalty: 0.5 }, [1, 2, 1, 3, 2]],
    [{ repetitionPenalty: 2 }, [2, 3, 1, 1, 1]],
  ])("with %j, after a prompt of the likeliest token, takes %j", (options, expected) => {
    const sampler = new Sampler({ ...options, temperature: 0 }, [1]);
    expect(expected.map(() => sampler.sample(LOGITS.slice()))).toEqual(expected);
  });

  test("a seed gives one answer, whatever else runs", async () => {
    const answer = (seed: number): Promise<unknown> => collect(engine, PROMPTS[2], { seed, maxTokens: 20, topP: 0.9 });
    const alone = await answer(7);
    const [other, again] = await Promise.all([answer(8), answer(7)]);
    expect(again).toEqual(alone);
    expect(other).not.toEqual(alone);
  });

  test("log-probabilities are the model's own, whatever the temperature", async () => {
    const tokens = await collect(engine, PROMPTS[1], { seed: 1, temperature: 2, maxTokens: 5, logprobs: 3 });
    const scores = await engine.score([...PROMPTS[1], ...tokens.map(({ token }) => token)]);
    tokens.forEach(({ logprob }, index) => expect(logprob).toBeCloseTo(scores[15 + index], 4));
    const [best, second, third] = tokens[0].alternatives ?? [];
    expect(best.token).toBe(casesOf("llama2")[1].expected[0]);
    expect(best.logprob > second.logprob && second.logprob > third.logprob).toBe(true);
  });
});

describe("an answer ends", () => {
  const LETTERS = {
    logitBias: Object.fromEntries([97, 98, 99].map((token) => [token, 100])),
    temperature: 2,
    seed: 3,
    maxTokens: 60,
  };

  test("before the first stop string, of which no piece shows", async () => {
    const whole = textOf(await collect(engine, "x", LETTERS));
    const stop = whole.slice(20, 24);
    const tokens = await collect(engine, "x", { ...LETTERS, stop: ["never", stop] });
    expect(textOf(tokens)).toBe(whole.slice(0, whole.indexOf(stop)));
    expect(tokens.map(({ finishReason }) => finishReason).filter(Boolean)).toEqual(["stop"]);
    expect(textOf(await collect(engine, "x", { ...LETTERS, stop: `${whole.slice(-2)}!` }))).toBe(whole);
  });

  test("with the model's own end token, or with the context", async () => {
    expect(await collect(engine, "x", { logitBias: { 258: 100 } })).toEqual([
      { token: 258, text: "", finishReason: "stop" },
    ]);
    const tokens = await collect(engine, Array(250).fill(1), { ignoreEos: true, maxTokens: 100 });
    expect([tokens.length, tokens[5].finishReason]).toEqual([6, "length"]);
  });

  test("and frees its pages at once, on an abort or when its loop is left", async () => {
    const controller = new AbortController();
    const aborted = engine.generate(PROMPTS[3], { ignoreEos: true, signal: controller.signal });
    await aborted.next();
    expect(engine.statistics().usedPages).toBeGreaterThan(5);
    controller.abort();
    expect(engine.statistics()).toMatchObject({ usedPages: 0, running: 0 });
    await expect(aborted.next()).rejects.toMatchObject({ code: "CANCELLED" });
    for await (const _ of engine.generate(PROMPTS[3], { ignoreEos: true })) break;
    expect(engine.statistics()).toMatchObject({ usedPages: 0, running: 0 });
    await expectGreedy(engine, casesOf("llama2"));
  });

  test("with an error when the engine is disposed", async () => {
    const own = await openEngine(folder, { pages: 16 });
    const outcomes = Promise.allSettled(
      Array.from({ length: 40 }, () => collect(own, PROMPTS[3], { ignoreEos: true })),
    );
    await setTimeout(1);
    own.dispose();
    expect((await outcomes).at(-1)).toMatchObject({ reason: { message: "the engine was disposed" } });
    await expect(collect(own, [1])).rejects.toThrow("after dispose()");
  });
});

test.each<[unknown, object, string]>([
  [[1, 272], {}, "token 1 of the prompt is 272, but must be a whole number from 0 to 271"],
  [[-1], {}, "token 0 of the prompt is -1"],
  [[1.5], {}, "token 0 of the prompt is 1.5"],
  [[], {}, "the prompt has no tokens"],
  [7, {}, "a text, an array of tokens or an array of messages"],
  [Array(256).fill(1), {}, "the prompt has 256 tokens, but the context holds 256"],
  ["x".repeat(1e7), {}, "the text has 10000000 characters"],
  ["x".repeat(6000), {}, "the text has more than the 256 tokens"],
  [[{ role: "tool", content: "" }], {}, "no tools here"],
  [[1], { max_tokens: 3 }, '"max_tokens"'],
  [[1], { temperature: NaN }, '"temperature"'],
  [[1], { maxTokens: 0 }, '"maxTokens"'],
  [[1], { logitBias: { 272: 1 } }, "logitBias is 272"],
])("wrong request %# is refused before any step", async (prompt, options, message) => {
  const { steps } = engine.statistics();
  await expect(collect(engine, prompt as string, options)).rejects.toThrow(message);
  expect(engine.statistics().steps).toBe(steps);
});
