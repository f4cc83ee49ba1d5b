// Runs the same GGUF files under rt and under node-llama-cpp, in turns, and prints a table.
import { availableParallelism, cpus } from "node:os";
import { basename, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { CONVERSATIONS, openPeer, openRt, type Runtime } from "./runtimes.ts";

const USAGE = `usage: pnpm bench:llm --peer FOLDER [--rounds N] FILE.gguf...
FOLDER is where "npm install node-llama-cpp" has run.`;
const [PROMPT_TOKENS, ANSWER_TOKENS, SHORT_PROMPT_TOKENS] = [128, 32, 16];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { peer: { type: "string" }, rounds: { type: "string", default: "7" } },
});
if (!values.peer || positionals.length === 0) {
  console.error(USAGE);
  process.exit(2);
}

/** When each token came. The prompt is random, so that no cache has it. */
async function timeAnswer(runtime: Runtime, conversation: number, promptTokens: number): Promise<number[]> {
  const prompt = Array.from({ length: promptTokens }, () => 100 + Math.floor(Math.random() * 10_000));
  const times: number[] = [];
  for await (const _ of runtime.generate(conversation, prompt))
    if (times.push(performance.now()) > ANSWER_TOKENS) break;
  return times;
}

async function measure(runtime: Runtime): Promise<number[]> {
  // The other runtime's threads may still spin.
  await Promise.all([runtime.clear(), setTimeout(50)]);
  let start = performance.now();
  const times = await timeAnswer(runtime, 0, PROMPT_TOKENS);
  const alone = [times[0] - start, (times[ANSWER_TOKENS] - times[0]) / ANSWER_TOKENS];
  await runtime.clear();
  start = performance.now();
  const answers = Array.from({ length: CONVERSATIONS }, (_, index) => timeAnswer(runtime, index, SHORT_PROMPT_TOKENS));
  const tokens = (await Promise.all(answers)).flat().length;
  return [...alone, (1000 * tokens) / (performance.now() - start)];
}

const median = (numbers: number[]): number => numbers.sort((a, b) => a - b)[numbers.length >> 1];

console.log(
  `${cpus()[0].model}, ${availableParallelism()} threads. Medians of ${values.rounds} rounds: rt, the peer, and their ratio.\n`,
);
console.log(
  `| File | Prefill of ${PROMPT_TOKENS}, ms | One token, ms | ${CONVERSATIONS} at once, tokens/s |\n| --- | --- | --- | --- |`,
);
for (const path of positionals) {
  const runtimes = [await openRt(path), await openPeer(path, resolve(values.peer))];
  const rounds: number[][][] = [];
  for (let round = 0; round <= Number(values.rounds); round++)
    rounds.push([await measure(runtimes[0]), await measure(runtimes[1])]);
  const cells = [0, 1, 2].map((column) => {
    const [own, peer] = [0, 1].map((side) => median(rounds.slice(1).map((round) => round[side][column])));
    return `${Number(own.toPrecision(3))}, ${Number(peer.toPrecision(3))}: ${(own / peer).toFixed(2)}`;
  });
  console.log(`| ${[basename(path), ...cells].join(" | ")} |`);
  for (const runtime of runtimes) await runtime.close();
}
