import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Engine, GeneratedToken, GenerateOptions, Prompt } from "@rt/llm";

export interface Case {
  readonly ids: number[];
  readonly expected: number[];
}

/** As in expect.py. Each begins the next. */
export const PROMPTS: number[][] = [1, 16, 33, 83].map((length) =>
  Array.from({ length }, (_, at) => (5 + 37 * at) % 256),
);

/** For each model, transformers' greedy tokens after each prompt, and its log-probabilities of the third prompt. */
export const EXPECTED: Record<string, { answers: number[][]; scores: number[] }> = JSON.parse(
  readFileSync(new URL("expected.json", import.meta.url), "utf8"),
);

export const casesOf = (model: string): Case[] =>
  PROMPTS.map((ids, index) => ({ ids, expected: EXPECTED[model].answers[index] }));

export async function collect(engine: Engine, prompt: Prompt, options?: GenerateOptions): Promise<GeneratedToken[]> {
  const tokens: GeneratedToken[] = [];
  for await (const token of engine.generate(prompt, options)) tokens.push(token);
  return tokens;
}

export async function greedy(engine: Engine, prompt: Prompt, maxTokens: number): Promise<number[]> {
  return (await collect(engine, prompt, { maxTokens, temperature: 0, ignoreEos: true })).map(({ token }) => token);
}

/** All at once, and then each alone, when the cache has its prefix. */
export async function expectGreedy(engine: Engine, cases: readonly Case[]): Promise<void> {
  const answer = ({ ids, expected }: Case): Promise<number[]> => greedy(engine, ids, expected.length);
  assert.deepEqual(
    await Promise.all(cases.map(answer)),
    cases.map(({ expected }) => expected),
  );
  for (const each of cases) assert.deepEqual(await answer(each), each.expected);
  const { running, waiting, usedPages } = engine.statistics();
  assert.deepEqual({ running, waiting, usedPages }, { running: 0, waiting: 0, usedPages: 0 });
}
