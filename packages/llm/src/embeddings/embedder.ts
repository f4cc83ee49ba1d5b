// Turns texts into vectors with an ONNX encoder. What is asked while a batch runs makes up the next ones.
import { Resource, RtError } from "@rt/base";
import { abortError, invalidArgument } from "@rt/base/internal";
import { type DType, type Model, type Results, Tensor, tensor } from "@rt/runtime";
import { checkTokens, Refusal } from "../check.ts";
import type { Tokenizer } from "../text/tokenizer.ts";

/** Of a batch, with its padding. */
const BATCH_TOKENS = 4096;

export interface Embedder extends Resource {
  /** The most tokens that an input may have. */
  readonly contextLength: number;
  /** A vector of length 1 for each text or list of tokens. */
  embed(
    inputs: readonly (string | readonly number[])[],
    options?: { readonly signal?: AbortSignal },
  ): Promise<Float32Array[]>;
  tokenize(text: string): number[];
}

/** Each input's value for a token, which is undefined in the padding. */
export const INPUTS: Readonly<Record<string, (token: number | undefined) => number>> = {
  input_ids: (token) => token ?? 0,
  attention_mask: (token) => Number(token !== undefined),
  token_type_ids: () => 0,
};

export type Pooling = "mean" | "cls" | "lasttoken";

export interface Encoder {
  readonly model: Model;
  readonly inputs: readonly { readonly name: string; readonly dtype: DType }[];
  /** The result that has a vector for each token, or for each input. */
  readonly output: number;
  readonly pooling: Pooling;
  readonly tokenizer: Tokenizer;
  readonly vocabularySize: number;
  readonly contextLength: number;
}

interface Job {
  readonly tokens: readonly number[];
  resolve(vector: Float32Array): void;
  reject(error: unknown): void;
}

function pool(vectors: Float32Array, width: number, pooling: Pooling): Float32Array {
  const pooled =
    pooling === "mean" ? vectors : pooling === "cls" ? vectors.subarray(0, width) : vectors.subarray(-width);
  const sum = new Float32Array(width);
  for (let row = 0; row < pooled.length; row += width) for (let at = 0; at < width; at++) sum[at] += pooled[row + at];
  const length = Math.hypot(...sum) || 1;
  return sum.map((value) => value / length);
}

export class BatchingEmbedder extends Resource implements Embedder {
  readonly contextLength: number;
  readonly #encoder: Encoder;
  readonly #waiting = new Set<Job>();
  #isRunning = false;

  /** Takes over the model. */
  constructor(encoder: Encoder) {
    super();
    this.#encoder = encoder;
    this.contextLength = encoder.contextLength;
  }

  tokenize(text: string): number[] {
    return this.#encoder.tokenizer.encodeAsText(text, this.contextLength);
  }

  async embed(
    inputs: readonly (string | readonly number[])[],
    { signal }: { readonly signal?: AbortSignal } = {},
  ): Promise<Float32Array[]> {
    this.assertLive();
    if (!Array.isArray(inputs)) throw invalidArgument("the inputs", "an array", inputs);
    if (signal?.aborted) throw abortError(signal);
    const jobs: Job[] = [];
    const vectors = Array.from(inputs, (input, index) => this.#checked(input, `input ${index}`)).map(
      (tokens) => new Promise<Float32Array>((resolve, reject) => jobs.push({ tokens, resolve, reject })),
    );
    const abort = (): void => jobs.forEach((job) => job.reject(abortError(signal as AbortSignal)));
    signal?.addEventListener("abort", abort);
    for (const job of jobs) this.#waiting.add(job);
    if (!this.#isRunning) void this.#runUntilIdle();
    try {
      return await Promise.all(vectors);
    } finally {
      signal?.removeEventListener("abort", abort);
      for (const job of jobs) this.#waiting.delete(job);
    }
  }

  protected override onDispose(): void {
    for (const job of this.#waiting) job.reject(new RtError("CANCELLED", "the embedder was disposed"));
    this.#waiting.clear();
    this.#encoder.model.dispose();
  }

  #checked(input: unknown, what: string): number[] {
    if (typeof input !== "string" && !Array.isArray(input))
      throw invalidArgument(what, "a text or an array of tokens", input);
    const tokens = checkTokens(
      typeof input === "string" ? this.tokenize(input) : Array.from(input),
      this.#encoder.vocabularySize,
      what,
    );
    if (tokens.length === 0) throw new Refusal("INVALID_ARGUMENT", `${what} has no tokens`);
    if (tokens.length <= this.contextLength) return tokens;
    throw new Refusal("OUT_OF_RANGE", `${what} has ${tokens.length} tokens, but the model takes ${this.contextLength}`);
  }

  async #runUntilIdle(): Promise<void> {
    this.#isRunning = true;
    await new Promise(setImmediate);
    while (this.#waiting.size > 0) {
      const batch = this.#takeBatch();
      await this.#run(batch).catch((error: unknown) => batch.forEach((job) => job.reject(error)));
    }
    this.#isRunning = false;
  }

  /** The oldest job, and those of about its length, so that little of the batch is padding. */
  #takeBatch(): Job[] {
    const [{ tokens: oldest }] = this.#waiting;
    const slack = Math.max(oldest.length >> 2, 8);
    const batch: Job[] = [];
    for (const job of this.#waiting) {
      if (Math.abs(job.tokens.length - oldest.length) > slack) continue;
      this.#waiting.delete(job);
      if ((batch.push(job) + 1) * (oldest.length + slack) > BATCH_TOKENS) break;
    }
    return batch;
  }

  async #run(batch: readonly Job[]): Promise<void> {
    const { model, inputs, output, pooling } = this.#encoder;
    const length = Math.max(...batch.map(({ tokens }) => tokens.length));
    const tensors = inputs.map(({ name, dtype }) => {
      const values = batch.flatMap(({ tokens }) => Array.from({ length }, (_, at) => INPUTS[name](tokens[at])));
      return tensor(values, [batch.length, length], dtype);
    });
    using results = (await model.call("main", tensors).finally(() => tensors.forEach((each) => each.dispose()))) as
      Tensor | Results;
    const result = results instanceof Tensor ? results : results[output];
    const vectors = await result.readInto(new Float32Array(result.size));
    const [width, rowLength] = [result.shape[result.shape.length - 1], result.size / batch.length];
    batch.forEach(({ tokens, resolve }, row) => {
      const own = vectors.subarray(row * rowLength, (row + 1) * rowLength).subarray(0, tokens.length * width);
      resolve(pool(own, width, pooling));
    });
  }
}
