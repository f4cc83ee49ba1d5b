import { Template } from "@huggingface/jinja";
import { z } from "zod";
import { check, Refusal } from "../check.ts";

export interface ChatMessage {
  /** `system`, `user`, `assistant`, or another that the model's template knows. */
  readonly role: string;
  readonly content: string;
}

// Templates join a role to their own text, where it could complete a special token.
const MESSAGES = z.array(z.object({ role: z.string().regex(/^\w+$/), content: z.string() }));

export class ChatTemplate {
  #template: Template | undefined;

  /** `variables` are the spellings of special tokens, such as `bos_token`. */
  constructor(
    private readonly source: string,
    private readonly variables: Readonly<Record<string, string>>,
  ) {}

  /** The prompt for the next answer, with each message's content as `escape` gives it. */
  render(given: readonly ChatMessage[], escape: (content: string) => string): string {
    const messages = check(MESSAGES, given, "the messages").map(({ role, content }) => ({
      role,
      content: escape(content),
    }));
    try {
      this.#template ??= new Template(this.source);
      return this.#template.render({ ...this.variables, messages, add_generation_prompt: true });
    } catch (error) {
      throw new Refusal(
        "INVALID_ARGUMENT",
        `the model's chat template failed: ${(error as Error).message}`,
        "messages",
      );
    }
  }
}
