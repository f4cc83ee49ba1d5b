// One answer: from logits to tokens and their text, until something ends it.
import { Detokenizer } from "../text/detokenizer.ts";
import { StopStrings } from "../text/stop-strings.ts";
import type { Tokenizer } from "../text/tokenizer.ts";
import type { Outcome } from "./backend.ts";
import { largest, logSumExp } from "./logits.ts";
import { Sampler, type SamplingOptions } from "./sampler.ts";

export interface GenerateOptions extends SamplingOptions {
  /** The default is all that the context has room for. */
  readonly maxTokens?: number;
  /** The answer ends before the first of these. */
  readonly stop?: string | readonly string[];
  /** Goes on after a token with which the model ends its text. */
  readonly ignoreEos?: boolean;
  /** Asks for each token's log-probability, and for so many of the likeliest `alternatives`, from 0 to 20. */
  readonly logprobs?: number;
  readonly signal?: AbortSignal;
}

export interface TokenLogprob {
  readonly token: number;
  /** As the model gave it, before penalties and temperature. */
  readonly logprob: number;
}

export interface GeneratedToken {
  readonly token: number;
  /** What the answer grows by. It is empty while a character or a stop string is incomplete, and with no tokenizer. */
  readonly text: string;
  readonly logprob?: number;
  readonly alternatives?: readonly TokenLogprob[];
  /** On the last token: `stop` for the model's own end or a stop string, `length` for `maxTokens` or a full context. */
  readonly finishReason?: "stop" | "length";
}

export interface Vocabulary {
  readonly tokenizer?: Tokenizer;
  /** The tokens that end an answer. */
  readonly eosTokens: readonly number[];
}

export class Generation {
  readonly #sampler: Sampler;
  readonly #detokenizer: Detokenizer | undefined;
  readonly #stops: StopStrings;
  readonly #eosTokens: readonly number[];
  readonly #alternatives: number | undefined;
  #left: number;

  constructor(prompt: readonly number[], room: number, { tokenizer, eosTokens }: Vocabulary, options: GenerateOptions) {
    this.#sampler = new Sampler(options, prompt);
    this.#detokenizer = tokenizer && new Detokenizer(tokenizer, prompt);
    this.#stops = new StopStrings([options.stop ?? []].flat());
    this.#eosTokens = options.ignoreEos ? [] : eosTokens;
    this.#alternatives = options.logprobs;
    this.#left = Math.min(options.maxTokens ?? room, room);
  }

  /** Whether `next` needs only the likeliest token. */
  get isGreedy(): boolean {
    return this.#sampler.isGreedy && this.#alternatives === undefined;
  }

  next(logits: Outcome): GeneratedToken {
    const token =
      typeof logits === "number"
        ? logits
        : this.#sampler.sample(this.#alternatives === undefined ? logits : logits.slice());
    const isEos = this.#eosTokens.includes(token);
    const isLast = --this.#left === 0 || isEos;
    const text = this.#stops.pass(this.#detokenizer?.add(isEos ? [] : [token], isLast) ?? "", isLast);
    const finishReason = isEos || this.#stops.isFound ? "stop" : isLast ? "length" : undefined;
    return { token, text, ...this.#logprobsOf(logits, token), ...(finishReason && { finishReason }) };
  }

  #logprobsOf(logits: Outcome, chosen: number): Pick<GeneratedToken, "logprob" | "alternatives"> {
    if (this.#alternatives === undefined || typeof logits === "number") return {};
    const offset = logSumExp(logits);
    const alternatives = largest(logits, this.#alternatives).map((token) => ({
      token,
      logprob: logits[token] - offset,
    }));
    return { logprob: logits[chosen] - offset, alternatives };
  }
}
