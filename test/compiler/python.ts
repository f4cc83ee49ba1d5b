import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { promisify } from "node:util";
import { cacheFolder } from "@rt/compiler-bridge";
import { ensureFolder, preparePython } from "@rt/compiler-bridge/internal";

/** These tests need Python, the network and minutes. */
export const testsModels: boolean = process.env.RT_TEST_MODELS === "1";

const execute = promisify(execFile);

/** Runs a script with rt's own onnx and numpy, and with onnxruntime as the reference. Gives what it prints. */
export async function runPython(script: string, ...args: string[]): Promise<string> {
  const { command, packages } = await preparePython({});
  const references = join(cacheFolder(), "references", basename(packages[0]));
  async function fill(folder: string): Promise<void> {
    const choices = ["--no-deps", "--no-compile", "--only-binary=:all:", `--target=${folder}`];
    await execute(command, ["-m", "pip", "install", ...choices, "onnxruntime"]);
  }
  await ensureFolder(references, { isComplete: (folder) => existsSync(join(folder, "onnxruntime")), fill }, {});
  const env = { ...process.env, PYTHONPATH: [packages[0], references].join(delimiter) };
  return (await execute(command, ["-S", join(import.meta.dirname, script), ...args], { env, maxBuffer: 1 << 28 }))
    .stdout;
}
