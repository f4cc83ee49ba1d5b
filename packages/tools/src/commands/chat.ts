import { createInterface } from "node:readline";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import type { ChatMessage, Engine, GenerateOptions } from "@rt/llm";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs } from "../flags/spec.ts";
import { MODEL_FLAGS, MODEL_HELP, openModel, withDevices } from "../language/model.ts";
import { deviceOptions, driverFlags } from "../session/devices.ts";
import { note, print, printError } from "../terminal.ts";

const USAGE = `usage: rt chat MODEL [MESSAGE] [flags]
Answers MESSAGE, or else each line of standard input in one conversation. Ctrl-C stops an answer, and Ctrl-D ends the chat. ${MODEL_HELP}`;

const FLAGS = {
  system: { type: "string", help: "A system message, which comes first." },
  max_tokens: { type: "integer", minimum: 1, default: 1024, help: "The most that an answer may have." },
  temperature: { type: "number", minimum: 0, default: 0.7, help: "0 always takes the likeliest token." },
  top_p: {
    type: "number",
    minimum: 0,
    default: 0.9,
    help: "Keeps the likeliest tokens that have this share of the probability.",
  },
  top_k: { type: "integer", minimum: 0, help: "Keeps so many of the likeliest tokens." },
  seed: { type: "integer", help: "Makes the answers repeatable." },
  ...MODEL_FLAGS,
} as const satisfies FlagSpecs;

const INTERRUPTED = 130;

class Conversation {
  /** Of the answer under way. */
  #controller: AbortController | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly messages: ChatMessage[],
    private readonly options: GenerateOptions,
  ) {}

  /** Returns whether there was an answer to stop. */
  interrupt(): boolean {
    this.#controller?.abort();
    return this.#controller !== undefined;
  }

  /** Returns whether the answer came to its end. */
  async answer(content: string): Promise<boolean> {
    const question = { role: "user", content };
    const prompt = this.#promptFor(question);
    const { signal } = (this.#controller = new AbortController());
    let answer = "";
    try {
      for await (const { text } of this.engine.generate(prompt, { ...this.options, signal })) {
        // A model's text must not drive the terminal.
        print(process.stdout.isTTY ? text.replace(/[^\P{Cc}\n\t]/gu, "") : text);
        answer += text;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#controller = undefined;
    }
    print("\n");
    this.messages.push(question, { role: "assistant", content: answer });
    return !signal.aborted;
  }

  /** Forgets the oldest turns where the answer would have too little room. */
  #promptFor(question: ChatMessage): number[] {
    const { engine, messages } = this;
    const room = Math.min(this.options.maxTokens ?? Infinity, engine.contextLength / 4);
    for (;;) {
      const prompt = engine.tokenize([...messages, question]);
      const oldest = messages.findIndex(({ role }) => role === "user");
      if (prompt.length + room <= engine.contextLength || oldest < 0) return prompt;
      messages.splice(oldest, 2);
      note("the context is full, so the oldest turn is forgotten");
    }
  }
}

async function chat(conversation: Conversation): Promise<number> {
  // With the terminal's own line editing, Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  const ask = (): void => printError(process.stdin.isTTY ? "> " : "");
  let exitCode = 0;
  process.on("SIGINT", () => {
    if (conversation.interrupt()) return;
    exitCode = INTERRUPTED;
    lines.close();
  });
  ask();
  for await (const line of lines) {
    try {
      if (line.trim() !== "") await conversation.answer(line);
    } catch (error) {
      if (toRtError(error).code !== "OUT_OF_RANGE" || !process.stdin.isTTY) throw error;
      note(toRtError(error).message);
    }
    ask();
  }
  if (process.stdin.isTTY) printError("\n");
  return exitCode;
}

export async function main(args: readonly string[]): Promise<number> {
  const parsed = parseFlags(args, FLAGS, { moreFlags: driverFlags });
  const { values: flags, positionals } = parsed;
  if (parsed.help) {
    print(formatHelp(USAGE, { ...FLAGS, ...driverFlags() }));
    return 0;
  }
  const [model, ...words] = positionals;
  if (model === undefined) throw new RtError("INVALID_ARGUMENT", 'expected a model to chat with; see "rt chat --help"');
  using engine = await withDevices(flags.device, deviceOptions(parsed), (devices) => openModel(model, flags, devices));
  const { system, max_tokens: maxTokens, temperature, top_p: topP, top_k: topK, seed } = flags;
  const messages = system === undefined ? [] : [{ role: "system", content: system }];
  const conversation = new Conversation(engine, messages, { maxTokens, temperature, topP, topK, seed });
  if (words.length === 0) return await chat(conversation);
  process.on("SIGINT", () => conversation.interrupt());
  return (await conversation.answer(words.join(" "))) ? 0 : INTERRUPTED;
}
