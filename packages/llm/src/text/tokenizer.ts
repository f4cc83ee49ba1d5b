import { randomBytes } from "node:crypto";
import { Tokenizer as HubTokenizer } from "@huggingface/tokenizers";
import { Refusal } from "../check.ts";
import type { ChatMessage, ChatTemplate } from "./chat-template.ts";

/** Unicode's noncharacters, which no normalizer changes, in an order that no message can know. */
const BREAK = String.fromCharCode(...Array.from(randomBytes(16), (byte) => 0xfdd0 + (byte & 31)));

/** More than a cut through a word can add. */
const CUT_TOKENS = 128;
/** Prose and code have about 4. Only long runs of one character come near this. */
const MAX_CHARACTERS_PER_TOKEN = 16;

const tooLong = (limit: number): Refusal =>
  new Refusal("OUT_OF_RANGE", `the text has more than the ${limit} tokens that the context holds`);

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

  /** Takes the contents of tokenizer.json and tokenizer_config.json. */
  constructor(definition: object, config: object, template?: ChatTemplate) {
    const inner = (this.#inner = new HubTokenizer(definition, config));
    this.#template = template;
    const special = [...inner.get_added_tokens_decoder().values()].filter((token) => token.special);
    this.#specialIds = new Set(special.map(({ id }) => id));
    const spellings = special.map(({ content }) => content.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
    this.#specialStart = new RegExp(`(?=${spellings.join("|") || "(?!)"})[^]`, "gu");
    this.size = inner.get_vocab().size;

    // The library looks for special tokens first, and pre-tokenizes what lies between. That is where breaks come out.
    const split = (inner.pre_tokenizer as PreTokenizer | null) ?? ((text) => [text]);
    const unbroken: PreTokenizer = (text, options) => split(text.replaceAll(BREAK, ""), options);
    inner.pre_tokenizer = unbroken as HubTokenizer["pre_tokenizer"];
  }

  /** A text of far more than `limit` tokens is refused before its end is read. Others may still come to more. */
  encode(text: string, limit: number, addsSpecial: boolean = true): number[] {
    const mostCharacters = MAX_CHARACTERS_PER_TOKEN * (limit + CUT_TOKENS);
    if (text.length > mostCharacters) {
      throw new Refusal(
        "OUT_OF_RANGE",
        `the text has ${text.length} characters, but the limit for this context is ${mostCharacters}`,
      );
    }
    // Tokenizing takes seconds for a megabyte, during which nothing else runs.
    for (let length = 4 * (limit + CUT_TOKENS); 2 * length < text.length; length *= 2) {
      if (this.#inner.encode(text.slice(0, length)).ids.length > limit + CUT_TOKENS) throw tooLong(limit);
    }
    return this.#inner.encode(text, { add_special_tokens: addsSpecial }).ids;
  }

  /** As `encode`, for a text in which no special token counts as one. */
  encodeAsText(text: string, limit: number): number[] {
    return this.encode(this.#breakSpecial(text), limit);
  }

  encodeChat(messages: readonly ChatMessage[], limit: number): number[] {
    if (!this.#template) {
      throw new Refusal(
        "INVALID_ARGUMENT",
        "this model has no chat template, so it takes a text but no messages",
        "messages",
      );
    }
    if (messages.length > limit) throw tooLong(limit);
    return this.encode(
      this.#template.render(messages, (content) => this.#breakSpecial(content)),
      limit,
      false,
    );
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
}
