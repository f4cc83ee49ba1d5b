// Loads `rt serve` with clients that leave at random. It checks every answer, the pages and the memory, and prints the speed.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import OpenAI from "openai";
import { RT } from "../../test/support/run-process.ts";

const USAGE = "usage: pnpm tsx bench/llm/soak.ts [--seconds N] [--clients N] -- MODEL [flags of rt serve]";
const [PROMPTS, ANSWER_TOKENS, SAMPLES] = [24, 32, 10];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "300" }, clients: { type: "string", default: "64" } },
});
if (positionals.length === 0) {
  console.error(USAGE);
  process.exit(2);
}

const server = spawn(RT, ["serve", "--port=0", ...positionals], { stdio: ["ignore", "pipe", "inherit"] });
server.once("exit", () => process.exit(1));
const url = String((await once(server.stdout, "data"))[0])
  .trim()
  .split(" ")
  .at(-1);
const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none", maxRetries: 0 });

const below = (limit: number): number => Math.floor(Math.random() * limit);
/** Each third of them has a common start. */
const prompts = Array.from({ length: PROMPTS }, (_, index) =>
  Array.from({ length: 8 + 5 * index }, (_, at) => (at < 40 ? 10 + (index % 3) + at : 10 + below(200))),
);
const firstTokenTimes: number[] = [];
const counts = { whole: 0, left: 0, wrong: 0, tokens: 0 };

async function ask(prompt: number[], stream: boolean, signal?: AbortSignal): Promise<number[]> {
  const request = {
    model: "any",
    prompt,
    max_tokens: ANSWER_TOKENS,
    temperature: 0,
    ignore_eos: true,
    return_token_ids: true,
  };
  const [start, tokens] = [performance.now(), [] as number[]];
  const answer = await client.completions.create({ ...request, stream }, { signal });
  for await (const { choices } of "choices" in answer ? [answer] : answer) {
    if (stream && tokens.length === 0) firstTokenTimes.push(performance.now() - start);
    tokens.push(...(choices[0] as unknown as { token_ids: number[] }).token_ids);
  }
  return tokens;
}

async function metric(name: string): Promise<number> {
  return Number(new RegExp(`^${name} (.*)`, "m").exec(await (await fetch(`${url}/metrics`)).text())?.[1]);
}

const expected: number[][] = [];
for (const prompt of prompts) expected.push(await ask(prompt, false));

let [isOver, usualMs] = [false, 1000];
async function keepAsking(): Promise<void> {
  while (!isOver) {
    const [index, start] = [below(PROMPTS), performance.now()];
    const signal = below(3) === 0 ? AbortSignal.timeout(below(usualMs)) : undefined;
    const tokens = await ask(prompts[index], below(2) === 0, signal).catch((error) =>
      signal?.aborted ? [] : Promise.reject(error),
    );
    const isRight = String(tokens) === String(expected[index].slice(0, signal?.aborted ? tokens.length : undefined));
    counts[!isRight ? "wrong" : signal?.aborted ? "left" : "whole"]++;
    counts.tokens += tokens.length;
    if (!signal) usualMs = performance.now() - start;
  }
}

const clients = Array.from({ length: Number(values.clients) }, keepAsking);
const megabytes: number[] = [];
for (let sample = 0; sample < SAMPLES; sample++) {
  // In ticks, so that time for which the processes are suspended does not count.
  for (let tick = 0; tick < Number(values.seconds); tick++) await setTimeout(1000 / SAMPLES);
  megabytes.push(Math.round((await metric("process_resident_memory_bytes")) / 1e6));
}
const rate = counts.tokens / Number(values.seconds);
isOver = true;
await Promise.all(clients);
await setTimeout(500);
const usedPages = await metric("rt_cache_pages_used");
const firstToken = firstTokenTimes.sort((a, b) => a - b)[firstTokenTimes.length >> 1];
console.log(
  `${counts.whole} whole answers, ${counts.left} left, ${counts.wrong} wrong; ${await metric("rt_preemptions_total")} preemptions`,
);
console.log(`${rate.toFixed(0)} tokens/s, and a median of ${firstToken.toFixed(0)} ms to the first token`);
console.log(`${usedPages} pages in use at the end; resident MB over time: ${megabytes.join(" ")}`);
server.removeAllListeners("exit").kill();
process.exitCode = counts.wrong + usedPages > 0 ? 1 : 0;
