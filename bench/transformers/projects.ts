// Empty projects with transformers.js, which differ only in their `overrides` line.
import { copyFileSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hubFile } from "../../examples/support/hub.ts";
import { ROOT, succeed } from "../../test/support/run-process.ts";

export interface Outcome {
  readonly answer: unknown;
  /** From before the pipeline is made to its first answer. */
  readonly firstMs: number;
  readonly times: readonly number[];
}

export type RunPipeline = (task: string, model: string, options?: object, seconds?: number) => Promise<Outcome>;

const BACK_ENDS = { rt: "packages/onnxruntime", peer: "node_modules/onnxruntime-node" };

export async function makeProject(cwd: string, backEnd: keyof typeof BACK_ENDS): Promise<RunPipeline> {
  const dependencies = { "@huggingface/transformers": "4.3.2" };
  const overrides = { "onnxruntime-node": `file:${realpathSync(join(ROOT, BACK_ENDS[backEnd]))}` };
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ dependencies, overrides }));
  copyFileSync(join(import.meta.dirname, "pipelines.mjs"), join(cwd, "pipelines.mjs"));
  const env = { NODE_PATH: undefined };
  await succeed(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"], { cwd, env });
  return async (task, model, options = {}, seconds = 0) => {
    const command = [process.execPath, "pipelines.mjs", task, model, JSON.stringify(options), `${seconds}`];
    return JSON.parse(await succeed(command, { cwd, env, seconds: 1200 })) as Outcome;
  };
}

/** The folder of a hub's model, with its configuration, its tokenizer and `files`. */
export async function hubFolder(model: string, ...files: string[]): Promise<string> {
  for (const file of ["tokenizer.json", "tokenizer_config.json", ...files]) await hubFile(model, file);
  return dirname(await hubFile(model, "config.json"));
}

/** The largest difference between the numbers of two answers, or Infinity where anything else differs. */
export function distance(a: unknown, b: unknown): number {
  if (typeof a === "number" && typeof b === "number") return Math.abs(a - b);
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b ? 0 : Infinity;
  if (String(Object.keys(a)) !== String(Object.keys(b))) return Infinity;
  const others = Object.values(b);
  return Math.max(0, ...Object.values(a).map((each, index) => distance(each, others[index])));
}
