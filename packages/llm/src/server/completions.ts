// Answers a request for completions, of a chat or of texts, whole or as events.
import { randomUUID } from "node:crypto";
import { Refusal } from "../check.ts";
import type { Engine } from "../engine/engine.ts";
import type { GeneratedToken } from "../engine/generation.ts";
import type { Dialect } from "./dialects.ts";
import type { Exchange } from "./exchange.ts";
import type { Metrics } from "./metrics.ts";
import type { CompletionRequest } from "./requests.ts";

export interface Completer {
  readonly engine: Engine;
  readonly model: string;
  readonly metrics: Metrics;
}

/** Everything that could refuse one prompt is checked before another's first event goes out. */
function promptsOf({ prompts, options: { maxTokens = 1 } }: CompletionRequest, engine: Engine): number[][] {
  return prompts.map((prompt) => {
    const tokens = engine.tokenize(prompt);
    if (tokens.length === 0) throw new Refusal("INVALID_ARGUMENT", "the prompt has no tokens", "prompt");
    if (tokens.length + maxTokens <= engine.contextLength) return tokens;
    const asked = `the prompt has ${tokens.length} and the answer may have ${maxTokens}`;
    throw new Refusal(
      "OUT_OF_RANGE",
      `this model's maximum context length is ${engine.contextLength} tokens, but ${asked}`,
    );
  });
}

export async function complete(
  request: CompletionRequest,
  dialect: Dialect,
  exchange: Exchange,
  { engine, model, metrics }: Completer,
): Promise<void> {
  const { choices, options, streams, streamsUsage } = request;
  const prompts = promptsOf(request, engine);
  const head = {
    id: `${dialect.idPrefix}-${randomUUID()}`,
    object: dialect.objectOf(streams),
    created: Math.floor(Date.now() / 1000),
    model,
  };
  const spell = (token: number): string => (engine.hasTokenizer ? engine.detokenize([token]) : String(token));
  const send = (choice: object): void =>
    exchange.sendEvent({ ...head, choices: [choice], ...(streamsUsage && { usage: null }) });
  let generated = 0;

  async function answer(index: number): Promise<object | undefined> {
    const prompt = prompts[Math.floor(index / choices)];
    const seed = options.seed === undefined ? undefined : options.seed + (index % choices);
    const maxTokens = options.maxTokens ?? request.defaultTokens;
    let [unsent, text, offset, isFirst] = [
      [] as GeneratedToken[],
      request.echoes ? engine.detokenize(prompt) : "",
      0,
      true,
    ];
    for await (const token of engine.generate(prompt, { ...options, seed, maxTokens, signal: exchange.signal })) {
      if (generated++ === 0) metrics.firstToken.observe((performance.now() - exchange.startedAt) / 1000);
      metrics.generatedTokens.inc();
      unsent.push(token);
      text += token.text;
      if (!streams && !token.finishReason) continue;
      const part = { text, offset, scored: options.logprobs === undefined ? undefined : unsent };
      const choice = {
        index,
        ...dialect.choiceOf(part, streams, spell),
        ...((request.returnsTokens || !engine.hasTokenizer) && { token_ids: unsent.map((each) => each.token) }),
        finish_reason: token.finishReason ?? null,
      };
      if (!streams) return choice;
      if (isFirst && dialect.opening) send({ index, ...dialect.opening, finish_reason: null });
      send(choice);
      [unsent, text, offset, isFirst] = [[], "", offset + text.length, false];
    }
    return undefined;
  }

  const prompted = prompts.reduce((sum, { length }) => sum + length, 0);
  metrics.promptTokens.inc(prompted);
  const answers = await Promise.all(Array.from({ length: prompts.length * choices }, (_, index) => answer(index)));
  const usage = { prompt_tokens: prompted, completion_tokens: generated, total_tokens: prompted + generated };
  if (!streams) return exchange.sendJson({ ...head, choices: answers, usage });
  if (streamsUsage) exchange.sendEvent({ ...head, choices: [], usage });
  exchange.endEvents();
}
