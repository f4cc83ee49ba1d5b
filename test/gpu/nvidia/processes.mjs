import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";

/** Runs `command`, an array of words. Never rejects: `ok` says whether it ended with status 0. */
export function execute([file, ...args], { cwd, seconds = 120, env } = {}) {
  const options = {
    cwd,
    env: { ...process.env, ...env },
    timeout: seconds * 1000,
    killSignal: "SIGKILL",
    maxBuffer: 1 << 28,
  };
  return new Promise((done) => {
    execFile(file, args, options, (error, stdout, stderr) => {
      const text = stdout + stderr || String(error ?? "");
      done({ ok: !error, signal: error?.signal, missing: error?.code === "ENOENT", stdout, text });
    });
  });
}

/** The standard output of a command that must succeed. */
export async function outputOf(command, options) {
  const { ok, stdout, text } = await execute(command, options);
  if (!ok) throw new Error(`${command.join(" ")} failed: ${text.slice(-2000)}`);
  return stdout;
}

/** Maps `items` through `work`, at most `jobs` at a time. */
export async function mapInParallel(items, work, jobs = availableParallelism()) {
  const results = [];
  let next = 0;
  async function drain() {
    while (next < items.length) {
      const index = next++;
      results[index] = await work(items[index]);
    }
  }
  await Promise.all(Array.from({ length: jobs }, drain));
  return results;
}
