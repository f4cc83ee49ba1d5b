import { Resource, RtError } from "@rt/base";
import { abortError, invalidArgument } from "@rt/base/internal";
import { checkTokens, Refusal } from "../check.ts";
import type { ChatMessage } from "../text/chat-template.ts";
import type { Tokenizer } from "../text/tokenizer.ts";
import type { Backend, Outcome } from "./backend.ts";
import { type GeneratedToken, type GenerateOptions, Generation, type Vocabulary } from "./generation.ts";
import { logSumExp } from "./logits.ts";
import { checkGenerateOptions } from "./options.ts";
import { type EngineStatistics, type Request, Scheduler } from "./scheduler.ts";

/** Tokens, a text in which special tokens are spelled out, or a conversation, whose messages stay text. */
export type Prompt = string | readonly number[] | Int32Array | Uint32Array | readonly ChatMessage[];

/** Runs the requests of one model together. Disposing it fails those that have not ended. */
export interface Engine extends Resource {
  /** The most tokens that a prompt and its answer may have between them. */
  readonly contextLength: number;
  readonly vocabularySize: number;
  /** Without one, it takes and gives only tokens. */
  readonly hasTokenizer: boolean;
  /** The work starts when the first token is asked for, and ends when the loop over them is left. */
  generate(prompt: Prompt, options?: GenerateOptions): AsyncGenerator<GeneratedToken, void, undefined>;
  /** The log-probability of each token after the first. */
  score(prompt: Prompt, options?: { readonly signal?: AbortSignal }): Promise<number[]>;
  tokenize(prompt: Prompt): number[];
  /** With special tokens spelled out. */
  detokenize(tokens: readonly number[]): string;
  statistics(): EngineStatistics;
}

export interface EngineLimits {
  /** Lowers the most tokens that a prompt and its answer may have. */
  readonly contextLength?: number;
  /** About how many tokens a step takes. Longer prompts go in chunks, between which others get tokens. The default is 512. */
  readonly batchTokens?: number;
}

export class PagedEngine extends Resource implements Engine {
  readonly contextLength: number;
  readonly vocabularySize: number;
  readonly hasTokenizer: boolean;
  readonly #scheduler: Scheduler;
  readonly #vocabulary: Vocabulary;
  readonly #truncatesLogits: boolean;

  /** Takes over the backend. */
  constructor(backend: Backend, vocabulary: Vocabulary, { contextLength = Infinity, batchTokens = 512 }: EngineLimits) {
    super();
    this.contextLength = Math.min(contextLength, backend.contextLength, backend.pages * backend.pageTokens);
    this.vocabularySize = backend.vocabularySize;
    this.hasTokenizer = vocabulary.tokenizer !== undefined;
    this.#scheduler = new Scheduler(backend, batchTokens);
    this.#vocabulary = vocabulary;
    this.#truncatesLogits = backend.truncatesLogits;
  }

  async *generate(prompt: Prompt, given: GenerateOptions = {}): AsyncGenerator<GeneratedToken, void, undefined> {
    const options = checkGenerateOptions(given);
    const tokens = this.#checkedPrompt(prompt, 1);
    checkTokens(Object.keys(options.logitBias ?? {}).map(Number), this.vocabularySize, "logitBias");
    if (options.stop?.length) this.#tokenizer();
    if (options.logprobs !== undefined) this.#checkProbabilities();
    const generation = new Generation(tokens, this.contextLength - tokens.length, this.#vocabulary, options);
    yield* this.#submit<GeneratedToken>(
      { tokens, takesAll: false, isGreedy: generation.isGreedy },
      options.signal,
      (logits) => {
        const next = generation.next(logits);
        tokens.push(next.token);
        return [next, next.finishReason === undefined];
      },
    );
  }

  async score(prompt: Prompt, options: { readonly signal?: AbortSignal } = {}): Promise<number[]> {
    const { signal } = checkGenerateOptions(options);
    const tokens = this.#checkedPrompt(prompt, 0);
    this.#checkProbabilities();
    const scores: number[] = [];
    if (tokens.length === 1) return scores;
    const scoring = this.#submit<number>(
      { tokens: tokens.slice(0, -1), takesAll: true, isGreedy: false },
      signal,
      (outcome, position) => {
        const logits = outcome as Float32Array;
        return [logits[tokens[position + 1]] - logSumExp(logits), position + 2 < tokens.length];
      },
    );
    for await (const score of scoring) scores.push(score);
    return scores;
  }

  tokenize(prompt: Prompt): number[] {
    if (typeof prompt === "string") return this.#tokenizer().encode(prompt, this.contextLength);
    if (!Array.isArray(prompt) && !(prompt instanceof Int32Array) && !(prompt instanceof Uint32Array)) {
      throw invalidArgument("the prompt", "a text, an array of tokens or an array of messages", prompt);
    }
    if (typeof prompt[0] === "object") return this.#tokenizer().encodeChat(prompt as ChatMessage[], this.contextLength);
    return checkTokens(Array.from(prompt as readonly number[]), this.vocabularySize, "the prompt");
  }

  detokenize(tokens: readonly number[]): string {
    return this.#tokenizer().decode(checkTokens(Array.from(tokens), this.vocabularySize, "the tokens"), true);
  }

  statistics(): EngineStatistics {
    return this.#scheduler.statistics();
  }

  protected override onDispose(): void {
    this.#scheduler.close(new RtError("CANCELLED", "the engine was disposed"));
  }

  #tokenizer(): Tokenizer {
    const { tokenizer } = this.#vocabulary;
    if (tokenizer) return tokenizer;
    throw new Refusal(
      "INVALID_ARGUMENT",
      'this model has no tokenizer, so it takes only tokens; name one as "tokenizer"',
    );
  }

  #checkProbabilities(): void {
    if (!this.#truncatesLogits) return;
    throw new Refusal(
      "UNIMPLEMENTED",
      "this module was exported with --top-k, so it gives no probabilities",
      "logprobs",
    );
  }

  #checkedPrompt(prompt: Prompt, spare: number): number[] {
    // A tokenizer may know more tokens than the model does.
    const tokens = checkTokens(this.tokenize(prompt), this.vocabularySize, "the prompt");
    if (tokens.length === 0) throw new Refusal("INVALID_ARGUMENT", "the prompt has no tokens");
    if (tokens.length + spare <= this.contextLength) return tokens;
    const limit = `the context holds ${this.contextLength}${spare > 0 ? ", with the answer" : ""}`;
    throw new Refusal("OUT_OF_RANGE", `the prompt has ${tokens.length} tokens, but ${limit}`);
  }

  /** Runs a request, and gives what `take` makes of its logits. It never waits for the reader. */
  async *#submit<Item>(
    wanted: Omit<Request, "take" | "fail">,
    signal: AbortSignal | undefined,
    take: (logits: Outcome, position: number) => [item: Item, goesOn: boolean],
  ): AsyncGenerator<Item, void, undefined> {
    this.assertLive();
    if (signal?.aborted) throw abortError(signal);
    const items: Item[] = [];
    let [isOpen, wake] = [true, (): void => {}];
    let failure: { error: unknown } | undefined;
    const request: Request = {
      ...wanted,
      take(logits, position) {
        const [item, goesOn] = take(logits, position);
        items.push(item);
        wake();
        return (isOpen = goesOn);
      },
      fail(error) {
        failure ??= { error };
        wake();
      },
    };
    const end = this.#scheduler.add(request);
    const abort = (): void => {
      end();
      items.length = 0;
      request.fail(abortError(signal as AbortSignal));
    };
    signal?.addEventListener("abort", abort);
    try {
      while (items.length > 0 || isOpen || failure) {
        if (items.length > 0) yield items.shift() as Item;
        else if (failure) throw failure.error;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      end();
    }
  }
}
