// The scheduler and the padding for sharktank's functions, on a model in JavaScript that checks the calling convention.
// Its next token is a hash of what the cache holds for a sequence, so any mistake with a page shows.
import { setImmediate } from "node:timers/promises";
import { type Model, type Tensor, tensor, zeros } from "@rt/runtime";
import { expect, test } from "vitest";
import { PagedEngine } from "../src/engine/engine.ts";
import { ExportBackend } from "../src/sharktank/backend.ts";
import { checkExportConfig } from "../src/sharktank/config.ts";
import { randomNumbers } from "../../../test/support/llm/checkpoints.ts";

const [PAGE, MAX_PAGES, VOCABULARY] = [4, 11, 97];

interface Traits {
  readonly pages: number;
  readonly has_prefill_position: boolean;
  readonly top_k?: number;
  readonly hasFinalLogits?: boolean;
  /** Every so many calls, one fails after it has written to the cache. */
  readonly failsEvery?: number;
}

const nextAfter = (tokens: readonly number[]): number =>
  tokens.reduce((hash, token) => (hash * 31 + token + 1) % 9973, 7) % VOCABULARY;

function rowsOf(input: Tensor): number[][] {
  const [values, width] = [Array.from(input.readSync() as BigInt64Array, Number), input.shape[1] ?? 1];
  return Array.from({ length: input.shape[0] }, (_, row) => values.slice(row * width, (row + 1) * width));
}

function fakeModel({ pages, has_prefill_position: hasStarts, top_k: topK, hasFinalLogits, failsEvery }: Traits): Model {
  const cache = new Int32Array((pages + 1) * PAGE);
  let calls = 0;
  async function call(name: string, inputs: Tensor[]): Promise<unknown> {
    const [isDecode, given] = [name.startsWith("decode"), inputs.slice(0, -1).map(rowsOf)];
    const [tokens, tables] = [given[0], given[given.length - 1]];
    const [lengths, starts] = isDecode
      ? [given[1], given[2]]
      : hasStarts
        ? [given[2], given[1]]
        : [given[1], tokens.map(() => [0])];
    const widths = isDecode ? [tables[0].length] : [tables[0].length, tokens[0].length / PAGE];
    if (widths.some((width) => width < 2 || width > MAX_PAGES) || !name.endsWith(`_bs${tokens.length}`))
      throw new Error("a wrong shape");
    await setImmediate();
    const slotOf = (row: number, position: number): number => {
      const page = tables[row][Math.floor(position / PAGE)];
      if (!(page >= 0 && page <= pages) || (!isDecode && starts[row][0] % PAGE !== 0)) throw new Error("a wrong page");
      return page * PAGE + (position % PAGE);
    };
    tokens.forEach((own, row) => own.forEach((token, column) => (cache[slotOf(row, starts[row][0] + column)] = token)));
    if (failsEvery && ++calls % failsEvery === 0) throw new Error("the device failed");
    const next = tokens.flatMap((own, row) =>
      (hasFinalLogits
        ? [lengths[row][0]]
        : own.map((_, column) => Math.min(starts[row][0] + column + 1, lengths[row][0]))
      ).map((length) => nextAfter(Array.from({ length }, (_, position) => cache[slotOf(row, position)]))),
    );
    const shape = [tokens.length, next.length / tokens.length];
    if (!topK)
      return tensor(
        next.flatMap((best) => Array.from({ length: VOCABULARY }, (_, token) => Number(token === best))),
        [...shape, VOCABULARY],
        "f16",
      );
    const results = [
      tensor(
        next.map(() => 1),
        [...shape, 1],
      ),
      tensor(Int32Array.from(next), [...shape, 1]),
    ];
    return Object.assign(results, { [Symbol.dispose]: () => results.forEach((each) => each.dispose()) });
  }
  return { call } as unknown as Model;
}

test.each<Traits>([
  { pages: 200, has_prefill_position: true },
  { pages: 12, has_prefill_position: true },
  { pages: 12, has_prefill_position: false, hasFinalLogits: true },
  { pages: 20, has_prefill_position: true, top_k: 1, failsEvery: 41 },
])("requests that share prefixes and leave at random get the right tokens, with %j", async (traits) => {
  const paged_kv_cache = {
    block_seq_stride: PAGE,
    device_block_count: 2,
    kv_cache_dtype: "float32",
    paged_kv_block_size_elements_per_device: [1],
  };
  const sizes = { max_seq_len: PAGE * (MAX_PAGES + 1), prefill_batch_sizes: [3, 1], decode_batch_sizes: [2, 4] };
  const cache = zeros([traits.pages + 1, 1]);
  const backend = new ExportBackend(
    checkExportConfig({ ...traits, ...sizes, paged_kv_cache }, "it"),
    fakeModel(traits),
    [cache],
    cache,
  );
  backend.vocabularySize = VOCABULARY;
  using engine = new PagedEngine(backend, { eosTokens: [] }, { batchTokens: 14 });
  const random = randomNumbers(5);
  const below = (limit: number): number => Math.floor(((random() + 1) / 2) * limit);
  const outcomes = new Map<string, number>();

  async function ask(): Promise<string> {
    const [family, shared, controller] = [below(3), below(44), new AbortController()];
    const tokens = Array.from({ length: 1 + below(43) }, (_, at) => (at < shared ? family : below(VOCABULARY)));
    const [maxTokens, leavesAt] = [1 + below(20), below(40)];
    const length = Math.min(tokens.length + maxTokens, PAGE * MAX_PAGES);
    if (leavesAt === 0) void setImmediate().then(() => controller.abort());
    let count = 0;
    for await (const { token } of engine.generate(tokens, { temperature: 0, maxTokens, signal: controller.signal })) {
      if (token !== nextAfter(tokens)) return "wrong";
      tokens.push(token);
      if (++count === leavesAt) controller.abort();
    }
    return tokens.length === length ? "whole" : "cut short";
  }
  async function client(): Promise<void> {
    for (let left = 30; left > 0; left--) {
      const outcome = await ask().catch((error: Error & { code?: string }) => error.code ?? error.message);
      outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
    }
  }
  await Promise.all(Array.from({ length: 10 }, client));

  expect([...outcomes.keys()].sort()).toEqual([
    "CANCELLED",
    ...(traits.failsEvery ? ["the device failed"] : []),
    "whole",
  ]);
  const { usedPages, running, waiting, reusedTokens, preemptions } = engine.statistics();
  expect([usedPages, running, waiting]).toEqual([0, 0, 0]);
  expect([reusedTokens > 0, preemptions > 0]).toEqual([traits.has_prefill_position, traits.pages < 200]);
});
