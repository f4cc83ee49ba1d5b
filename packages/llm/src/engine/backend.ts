/** Some tokens of one sequence, for one step. */
export interface Work {
  /** All that the sequence has. The cache holds those before `start`, and the step adds those up to `end`. */
  readonly tokens: readonly number[];
  readonly start: number;
  readonly end: number;
  /** Enough for `end` tokens. */
  readonly pages: readonly number[];
  /** For how many of the step's last tokens the logits are wanted. */
  readonly outputs: number;
  /** Whether the likeliest token of its one output will do, in place of the logits. */
  readonly isGreedy?: boolean;
}

/** Rows of logits, or the token that a greedy work takes. */
export type Outcome = Float32Array | number;

/** No sequence gets this page, so padding may write to it. */
export const SCRATCH_PAGE = 0;

/** A model with a paged cache on its devices. The engine has checked each token, page and length that it passes. */
export interface Backend extends Disposable {
  readonly vocabularySize: number;
  /** The most tokens that one sequence may hold. */
  readonly contextLength: number;
  readonly pageTokens: number;
  /** Without the scratch page. They are numbered from 1. */
  readonly pages: number;
  /** Whether several tokens can start at any page of a sequence. If not, they start at 0, and only one can go later. */
  readonly resumes: boolean;
  /** Whether it gives only the largest logits, and -Infinity for the rest, so that probabilities are unknown. */
  readonly truncatesLogits: boolean;
  /** The logits are the caller's until the next call. Calls never overlap. */
  run(batch: readonly Work[]): Promise<Outcome[]>;
}
