import { createHash } from "node:crypto";
import { argmax, largest } from "./logits.ts";

export interface SamplingOptions {
  /** Divides the logits. 0 takes the likeliest token. The default is 1. */
  readonly temperature?: number;
  /** Keeps so many of the likeliest tokens. 0, the default, keeps all. */
  readonly topK?: number;
  /** Then keeps the fewest of the likeliest that have this share of the probability. The default is 1. */
  readonly topP?: number;
  /** Divides the positive logits, and multiplies the negative ones, of tokens in the prompt or the answer so far. */
  readonly repetitionPenalty?: number;
  /** Is taken from the logit of each token that the answer has, once. */
  readonly presencePenalty?: number;
  /** The same, for each time that the answer has it. */
  readonly frequencyPenalty?: number;
  /** Is added to logits, by token. */
  readonly logitBias?: Readonly<Record<number, number>>;
  /** Fixes the random numbers, whatever else the engine is doing. */
  readonly seed?: number;
}

/** A million tokens below this have, between them, less than 1e-4 of the likeliest one's probability. */
const MIN_EXPONENT = -24;

/** Chooses the tokens of one answer. */
export class Sampler {
  /** How often the answer has each token. Those of the prompt are there with 0. */
  readonly #counts: Map<number, number>;
  readonly #biases: [token: string, bias: number][];
  #draws = 0;

  constructor(
    private readonly options: SamplingOptions,
    prompt: readonly number[],
  ) {
    this.#counts = new Map(options.repetitionPenalty ? prompt.map((token) => [token, 0]) : []);
    this.#biases = Object.entries(options.logitBias ?? {});
  }

  /** Whether it always takes the likeliest token. */
  get isGreedy(): boolean {
    const { temperature, repetitionPenalty = 1, presencePenalty, frequencyPenalty } = this.options;
    return (
      temperature === 0 && repetitionPenalty === 1 && !presencePenalty && !frequencyPenalty && this.#biases.length === 0
    );
  }

  /** Overwrites the logits. */
  sample(logits: Float32Array): number {
    const { temperature = 1, repetitionPenalty = 1, presencePenalty = 0, frequencyPenalty = 0 } = this.options;
    for (const [token, count] of this.#counts) {
      logits[token] *= logits[token] < 0 ? repetitionPenalty : 1 / repetitionPenalty;
      if (count > 0) logits[token] -= presencePenalty + count * frequencyPenalty;
    }
    for (const [token, bias] of this.#biases) logits[Number(token)] += bias;
    const best = argmax(logits);
    const token = temperature === 0 ? best : this.#draw(logits, best, temperature);
    this.#counts.set(token, (this.#counts.get(token) ?? 0) + 1);
    return token;
  }

  #draw(weights: Float32Array, best: number, temperature: number): number {
    const top = weights[best];
    let total = 0;
    for (let token = 0; token < weights.length; token++) {
      const exponent = (weights[token] - top) / temperature;
      weights[token] = exponent < MIN_EXPONENT ? 0 : Math.exp(exponent);
      total += weights[token];
    }
    const kept = this.#truncate(weights, total);
    let left = this.#random() * (kept ? sumOf(weights, kept) : total);
    for (let index = 0; index < (kept ?? weights).length; index++) {
      const token = kept ? kept[index] : index;
      if ((left -= weights[token]) < 0) return token;
    }
    return best;
  }

  /** The tokens that top-k and top-p leave, or undefined for all. */
  #truncate(weights: Float32Array, total: number): number[] | undefined {
    const { topK = 0, topP = 1 } = this.options;
    if (topK === 0 && topP === 1) return undefined;
    // Tokens below this have too little between them to matter, and need not be sorted.
    const sorted = topK > 0 ? largest(weights, topK) : sortedFrom(weights, ((1 - topP) * total) / weights.length);
    let left = topP * (topK > 0 ? sumOf(weights, sorted) : total);
    const last = sorted.findIndex((token) => (left -= weights[token]) <= 0);
    return last < 0 ? sorted : sorted.slice(0, last + 1);
  }

  #random(): number {
    const { seed } = this.options;
    if (seed === undefined) return Math.random();
    return createHash("sha256").update(`${seed} ${this.#draws++}`).digest().readUIntLE(0, 6) / 2 ** 48;
  }
}

const sumOf = (weights: Float32Array, tokens: readonly number[]): number =>
  tokens.reduce((sum, token) => sum + weights[token], 0);

function sortedFrom(weights: Float32Array, least: number): number[] {
  const tokens: number[] = [];
  for (let token = 0; token < weights.length; token++) if (weights[token] >= least) tokens.push(token);
  return tokens.sort((a, b) => weights[b] - weights[a]);
}
