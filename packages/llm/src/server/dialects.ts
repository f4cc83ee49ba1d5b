// The two shapes that OpenAI's API gives a choice: that of a chat, and that of a plain completion.
import type { GeneratedToken, TokenLogprob } from "../engine/generation.ts";

/** A whole choice, or what one event adds to it. */
export interface Part {
  readonly text: string;
  /** Those whose log-probabilities were asked for. */
  readonly scored?: readonly GeneratedToken[];
  /** How much text came before. */
  readonly offset: number;
}

export interface Dialect {
  readonly idPrefix: string;
  /** What a choice's first event holds, before any token. */
  readonly opening?: object;
  objectOf(streams: boolean): string;
  choiceOf(part: Part, streams: boolean, spell: (token: number) => string): object;
}

export const CHAT: Dialect = {
  idPrefix: "chatcmpl",
  opening: { delta: { role: "assistant", content: "" }, logprobs: null },
  objectOf: (streams) => (streams ? "chat.completion.chunk" : "chat.completion"),
  choiceOf({ text: content, scored }, streams, spell) {
    function describe({ token, logprob }: Partial<TokenLogprob>): object {
      const text = spell(token as number);
      return { token: text, logprob, bytes: text.includes("\ufffd") ? null : [...Buffer.from(text)] };
    }
    const entries = scored?.map((each) => ({ ...describe(each), top_logprobs: each.alternatives?.map(describe) }));
    const logprobs = entries ? { content: entries, refusal: null } : null;
    if (streams) return { delta: { content }, logprobs };
    return { message: { role: "assistant", content, refusal: null }, logprobs };
  },
};

export const TEXT: Dialect = {
  idPrefix: "cmpl",
  objectOf: () => "text_completion",
  choiceOf({ text, scored, offset }, _, spell) {
    if (!scored) return { text, logprobs: null };
    // Where two tokens spell the same, the likelier one stays.
    const byText = (alternatives: readonly TokenLogprob[] = []): object =>
      Object.fromEntries(alternatives.toReversed().map(({ token, logprob }) => [spell(token), logprob]));
    const logprobs = {
      tokens: scored.map(({ token }) => spell(token)),
      token_logprobs: scored.map(({ logprob }) => logprob),
      top_logprobs: scored.map(({ alternatives }) => byText(alternatives)),
      text_offset: scored.map((each) => (offset += each.text.length) - each.text.length),
    };
    return { text, logprobs };
  },
};
