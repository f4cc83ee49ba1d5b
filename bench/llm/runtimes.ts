// rt and node-llama-cpp behind one interface.
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { openEngine } from "@rt/llm";

export const CONVERSATIONS = 8;

export interface Runtime {
  /** The greedy tokens of one of the conversations, which starts afresh. They go on for as long as they are read. */
  generate(conversation: number, prompt: number[]): AsyncIterable<unknown>;
  /** Forgets all conversations, outside the timed work. */
  clear(): Promise<unknown>;
  close(): unknown;
}

export async function openRt(path: string): Promise<Runtime> {
  const engine = await openEngine(path);
  return {
    generate: (_, prompt) => engine.generate(prompt, { temperature: 0, ignoreEos: true }),
    clear: async () => {},
    close: () => engine.dispose(),
  };
}

interface PeerSequence {
  evaluate(tokens: number[], options: object): AsyncIterable<number>;
  clearHistory(): Promise<void>;
}

/** `folder` has node-llama-cpp in its node_modules. */
export async function openPeer(path: string, folder: string): Promise<Runtime> {
  const entry = createRequire(join(folder, "index.js")).resolve("node-llama-cpp");
  const { getLlama } = await import(pathToFileURL(entry).href);
  // Left alone it takes at least four threads, which is several times slower on fewer cores.
  const llama = await getLlama({ gpu: false, build: "never", logLevel: "error", maxThreads: availableParallelism() });
  const model = await llama.loadModel({ modelPath: path });
  const context = await model.createContext({ sequences: CONVERSATIONS, contextSize: 512 });
  const sequences: PeerSequence[] = Array.from({ length: CONVERSATIONS }, () => context.getSequence());
  return {
    generate: (conversation, prompt) =>
      sequences[conversation].evaluate(prompt, { temperature: 0, yieldEogToken: true }),
    clear: () => Promise.all(sequences.map((sequence) => sequence.clearHistory())),
    close: () => llama.dispose(),
  };
}
