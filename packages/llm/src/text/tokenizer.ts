import { randomBytes } from "node:crypto";
import { Tokenizer as HubTokenizer } from "@huggingface/tokenizers";
import { Refusal } from "../check.ts";
import type { ChatMessage, ChatTemplate } from "./chat-template.ts";

/** Unicode's noncharacters, which no normalizer changes, in an order that no message can know. */
const BREAK = String.fromCharCode(...Array.from(randomBytes(16), (byte) => 0xfdd0 + (byte & 31)));

type PreTokenizer = (text: string, options: unknown) => string[];

/** Hugging Face's tokenizer, with a model's chat template. */
export class Tokenizer {
  /** The number of tokens. */
  readonly size: number;
  readonly #inner: HubTokenizer;
  readonly #template: ChatTemplate | undefined;
  readonly #specialIds: ReadonlySet<number>;
  /** Matches the first character of each special token. */
  readonly #specialStart: RegExp;
  readonly #longestToken: number;

  /** Takes the contents of tokenizer.json and tokenizer_config.json. */
  constructor(definition: object, config: object, template?: ChatTemplate) {
    const inner = (this.#inner = new HubTokenizer(definition, config));
    this.#template = template;
    const special = [...inner.get_added_tokens_decoder().values()].filter((token) => token.special);
    this.#specialIds = new Set(special.map(({ id }) => id));
    const spellings = special.map(({ content }) => content.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
    this.#specialStart = new RegExp(`(?=${spellings.join("|") || "(?!)"})[^]`, "gu");
    const vocabulary = inner.get_vocab();
    this.size = vocabulary.size;
    this.#longestToken = [...vocabulary.keys()].reduce((most, token) => Math.max(most, token?.length ?? 0), 1);

    // The library looks for special tokens first, and pre-tokenizes what lies between. That is where breaks come out.
    const split = (inner.pre_tokenizer as PreTokenizer | null) ?? ((text) => [text]);
    const unbroken: PreTokenizer = (text, options) => split(text.replaceAll(BREAK, ""), options);
    inner.pre_tokenizer = unbroken as HubTokenizer["pre_tokenizer"];
  }

  /** A text that cannot fit in `limit` tokens is refused unread. Others may still come to more. */
  encode(text: string, limit: number): number[] {
    this.#checkLength(text.length, limit);
    return this.#inner.encode(text).ids;
  }

  /** As `encode`, for a text in which no special token counts as one. */
  encodeAsText(text: string, limit: number): number[] {
    this.#checkLength(text.length, limit);
    return this.#inner.encode(this.#breakSpecial(text)).ids;
  }

  encodeChat(messages: readonly ChatMessage[], limit: number): number[] {
    if (!this.#template) {
      throw new Refusal(
        "INVALID_ARGUMENT",
        "this model has no chat template, so it takes a text but no messages",
        "messages",
      );
    }
    let length = 0;
    const text = this.#template.render(messages, (content) => {
      this.#checkLength((length += content.length + 1), limit);
      return this.#breakSpecial(content);
    });
    return this.#inner.encode(text, { add_special_tokens: false }).ids;
  }

  decode(tokens: readonly number[], spellsSpecial: boolean = false): string {
    // A model's table is often padded with rows that are no token.
    const known = tokens.filter(
      (token) => this.#inner.id_to_token(token) !== undefined && (spellsSpecial || !this.#specialIds.has(token)),
    );
    return known.length > 0 ? this.#inner.decode(known, { clean_up_tokenization_spaces: false }) : "";
  }

  tokenOf(spelling: string): number | undefined {
    return this.#inner.token_to_id(spelling);
  }

  #breakSpecial(text: string): string {
    return text.replace(this.#specialStart, `$&${BREAK}`);
  }

  #checkLength(characters: number, limit: number): void {
    if (characters <= limit * this.#longestToken) return;
    throw new Refusal(
      "OUT_OF_RANGE",
      `the text has ${characters} characters or more, but the context holds ${limit} tokens`,
    );
  }
}
