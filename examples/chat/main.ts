import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { ChatModel } from "./chat-model.ts";
import { Conversation, type ReplyOptions } from "./conversation.ts";

const USAGE = `Usage: pnpm tsx examples/chat/main.ts PROGRAM [PROMPT...] [--device=URI] [--tokens=N]

PROGRAM is the model.mlir that "python models/smollm2.py FOLDER" writes, or a .vmfb made from it.
Each PROMPT is a conversation of its own, and all run at once. With none, it chats until Ctrl-D.
Ctrl-C stops an answer. --tokens is the most that an answer may have (256).`;
const INTERRUPTED = 130;
const LINE_WIDTH = 60;

let interrupt = new AbortController();
process.on("SIGINT", () => interrupt.abort());

function showProgress({ loadedBytes, totalBytes }: { loadedBytes: number; totalBytes: number }): void {
  const text = loadedBytes < totalBytes ? `Loading weights: ${Math.floor((100 * loadedBytes) / totalBytes)}%` : "";
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

async function streamAnswer(conversation: Conversation, prompt: string, options: ReplyOptions): Promise<void> {
  try {
    for await (const { text } of conversation.reply(prompt, options)) process.stdout.write(text);
  } finally {
    process.stdout.write("\n");
  }
}

/** Answers that share the terminal come a line at a time, each after its label. */
async function streamLines(conversation: Conversation, prompt: string, options: ReplyOptions, label: string) {
  let line = "";
  const endLine = (): void => {
    if (line.trim() !== "") console.log(`${label} ${line.trim().replaceAll("\n", `\n${label} `)}`);
    line = "";
  };
  try {
    for await (const { text } of conversation.reply(prompt, options)) {
      if (line.length >= LINE_WIDTH && /^\s/.test(text)) endLine();
      line += text;
    }
  } finally {
    endLine();
  }
}

async function answerAll(model: ChatModel, prompts: string[], maxTokens: number): Promise<void> {
  const options = { signal: interrupt.signal, maxTokens };
  await Promise.all(
    prompts.map(async (prompt, index) => {
      using conversation = new Conversation(model);
      if (prompts.length === 1) await streamAnswer(conversation, prompt, options);
      else await streamLines(conversation, prompt, options, `[${index + 1}]`);
    }),
  );
}

async function chat(model: ChatModel, maxTokens: number): Promise<void> {
  using conversation = new Conversation(model);
  // With the terminal's own line editing, Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  let isAnswering = false;
  process.on("SIGINT", () => isAnswering || lines.close());
  process.stderr.write("> ");
  for await (const line of lines) {
    interrupt = new AbortController();
    isAnswering = true;
    try {
      if (line.trim() !== "") await streamAnswer(conversation, line, { signal: interrupt.signal, maxTokens });
    } catch (error) {
      if (error instanceof RangeError) console.error(error.message);
      else if (!interrupt.signal.aborted) throw error;
    }
    isAnswering = false;
    process.stderr.write("> ");
  }
  process.stderr.write("\n");
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { device: { type: "string" }, tokens: { type: "string", default: "256" }, help: { type: "boolean" } },
  });
  const [program, ...prompts] = positionals;
  if (values.help) return console.log(USAGE);
  if (program === undefined || !/^[1-9]\d*$/.test(values.tokens)) throw new Error(USAGE);
  const options = { device: values.device, signal: interrupt.signal, onProgress: showProgress };
  using model = await ChatModel.open(program, options);
  if (prompts.length > 0) await answerAll(model, prompts, Number(values.tokens));
  else await chat(model, Number(values.tokens));
}

try {
  await main();
} catch (error) {
  if (!interrupt.signal.aborted) console.error((error as Error).message);
  process.exitCode = interrupt.signal.aborted ? INTERRUPTED : 1;
}
