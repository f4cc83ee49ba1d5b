import type { Tokenizer } from "./tokenizer.ts";

/** More than the bytes of one character. */
const CONTEXT_TOKENS = 5;
/** Bytes that never make a character would otherwise be decoded again at every token. */
const MAX_HELD_TOKENS = 32;

/** Turns tokens into text as they come. What a token spells depends on its neighbours, so it decodes a few at a time. */
export class Detokenizer {
  /** Their text has been given, or is the prompt's. */
  #before: number[];
  #held: number[] = [];

  constructor(
    private readonly tokenizer: Tokenizer,
    prompt: readonly number[],
  ) {
    this.#before = prompt.slice(-CONTEXT_TOKENS);
    // Where it starts inside a character, a decoder may take a whole run of bytes for wrong.
    while (tokenizer.decode(this.#before).startsWith("\ufffd")) this.#before.shift();
  }

  add(tokens: readonly number[], isLast: boolean): string {
    this.#held.push(...tokens);
    const before = this.tokenizer.decode(this.#before);
    const whole = this.tokenizer.decode([...this.#before, ...this.#held]);
    if (whole.endsWith("\ufffd") && !isLast && this.#held.length < MAX_HELD_TOKENS) return "";
    const text = whole.startsWith(before) ? whole.slice(before.length) : this.tokenizer.decode(this.#held);
    // A decoder drops the space before the first word, so the context keeps a token that has text.
    if (text !== "") this.#before = this.#held;
    else if (before === "") this.#before = [...this.#before, ...this.#held].slice(-CONTEXT_TOKENS);
    this.#held = [];
    return text;
  }
}
