import type { Tensor } from "@rt/runtime";
import type { ChatModel } from "./chat-model.ts";

const END_OF_TURN = 2;

export interface ReplyOptions {
  readonly signal?: AbortSignal;
  readonly maxTokens?: number;
}

export interface Piece {
  readonly token: number;
  /** Empty where the token is only the start of a character. */
  readonly text: string;
}

/** One conversation, whose past lies in a cache on the device. Take one reply at a time. */
export class Conversation implements Disposable {
  private readonly model: ChatModel;
  private readonly cache: Tensor<"f32">;
  /** How many tokens the cache holds. An aborted call may have written more, which the next one overwrites. */
  private position = 0;
  /** What has been said, and is not yet in the cache. */
  private pending: number[] = [];

  constructor(model: ChatModel) {
    this.model = model;
    this.cache = model.newCache();
  }

  /** Streams the greedy answer. One that is aborted stays in the conversation as far as it got. */
  async *reply(message: string, { signal, maxTokens = Infinity }: ReplyOptions = {}): AsyncIterable<Piece> {
    const { tokenizer, contextLength } = this.model;
    const endOfAnswer = this.position === 0 ? "" : "<|im_end|>\n";
    const turn = `${endOfAnswer}<|im_start|>user\n${message}<|im_end|>\n<|im_start|>assistant\n`;
    let input = [...this.pending, ...tokenizer.encode(turn, { add_special_tokens: false }).ids];
    let unsaid: number[] = [];
    for (let count = 0; count < maxTokens; count++) {
      const token = await this.model.nextToken(input, this.position, this.cache, signal);
      this.position += input.length;
      this.pending = input = token === END_OF_TURN ? [] : [token];
      if (token === END_OF_TURN) return;

      unsaid.push(token);
      const text = tokenizer.decode(unsaid, { clean_up_tokenization_spaces: false });
      const isWhole = !text.endsWith("\ufffd");
      if (isWhole) unsaid = [];
      yield { token, text: isWhole ? text : "" };
      if (this.position === contextLength) return;
    }
  }

  [Symbol.dispose](): void {
    this.cache.dispose();
  }
}
