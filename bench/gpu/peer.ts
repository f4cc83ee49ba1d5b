// PyTorch, in a process of its own.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pythonFor } from "../speed/workloads.ts";

export interface Peer extends Disposable {
  /** In ms, of one replay of a work of pytorch.py. */
  time(name: string, sizes: readonly number[], precision: string, warmUpMs: number): Promise<number>;
}

export async function startPeer(): Promise<Peer> {
  const python = spawn(await pythonFor("bench/onnxruntime"), [join(import.meta.dirname, "pytorch.py")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const answers = createInterface(python.stdout)[Symbol.asyncIterator]();
  return {
    async time(name, sizes, precision, warmUpMs) {
      python.stdin.write(`${JSON.stringify({ name, sizes, precision, warm_up: warmUpMs / 1000 })}\n`);
      const answer = await answers.next();
      if (answer.done) throw new Error("pytorch.py failed");
      return Number(answer.value);
    },
    [Symbol.dispose]: () => void python.stdin.end(),
  };
}
