// What is timed, and the files that it needs.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { cacheFolder, ensureFolder } from "@rt/compiler-bridge/internal";
import { compileFixture, MODEL_CASES } from "../../test/support/toolchain.ts";
import type { Workload } from "./measure.ts";

const ROOT = join(import.meta.dirname, "../..");

export interface Row {
  readonly name: string;
  readonly device: string;
  /** Gives undefined where its files are not on this machine. */
  prepare(): Promise<Workload | undefined>;
}

async function caseWorkload(folder: string): Promise<Workload | undefined> {
  if (!existsSync(folder)) return undefined;
  const flags = readFileSync(join(folder, "run.flags"), "utf8").split("\n").filter(Boolean);
  return { folder, flags: [`--module=${await compileFixture(join(folder, "model.mlir"))}`, ...flags] };
}

export function run(command: string, args: readonly string[]): void {
  execFileSync(command, args, { stdio: ["ignore", 2, 2] });
}

/** A Python with the requirements.txt of one of the project's folders: RT_MODELS_PYTHON, or one that is set up in the cache. */
export async function pythonFor(scripts: string): Promise<string> {
  if (process.env.RT_MODELS_PYTHON) return process.env.RT_MODELS_PYTHON;
  const folder = join(cacheFolder(), "bench", `python-${basename(scripts)}`);
  const python = (environment: string): string => join(environment, "bin/python");
  async function fill(partial: string): Promise<void> {
    run("python3", ["-m", "venv", partial]);
    run(python(partial), ["-m", "pip", "install", "--quiet", "-r", join(ROOT, scripts, "requirements.txt")]);
  }
  await ensureFolder(folder, { isComplete: (path) => existsSync(python(path)), fill }, {});
  return python(folder);
}

/** The folder that a script of models/ writes: MLIR, weights, inputs and the reference's answers. */
async function modelFolder(script: string, args: readonly string[] = []): Promise<string> {
  const folder = join(cacheFolder(), "bench", [script, ...args].join(""));
  const fill = async (partial: string): Promise<void> =>
    run(await pythonFor("models"), [join(ROOT, "models", `${script}.py`), partial, ...args]);
  await ensureFolder(folder, { isComplete: (path) => existsSync(join(path, "model.mlir")), fill }, {});
  return folder;
}

async function modelWorkload(folder: string, flags: readonly string[]): Promise<Workload> {
  const module = await compileFixture(join(folder, "model.mlir"));
  return { folder, flags: [`--module=${module}`, ...flags, "--expected_f32_threshold=1e-3"] };
}

const MINILM_INPUTS = ["input_ids.npy", "attention_mask.npy", "token_type_ids.npy"];

export async function minilm(): Promise<Workload> {
  return modelWorkload(await modelFolder("minilm", ["--dynamic"]), [
    "--parameters=model=model.irpa",
    "--function=encode",
    ...MINILM_INPUTS.map((file) => `--input=@${file}`),
    "--expected_output=@expected.npy",
  ]);
}

async function smollm2Decode(): Promise<Workload> {
  return modelWorkload(await modelFolder("smollm2"), [
    "--parameters=model=model.safetensors",
    "--function=decode",
    ...["@decode_tokens.npy", "15", "@prefill_expected_cache.npy"].map((input) => `--input=${input}`),
    ...["(ignored)", "@decode_expected_logits.npy", "@decode_expected_cache.npy"].map(
      (out) => `--expected_output=${out}`,
    ),
  ]);
}

export function benchCase(name: string): Promise<Workload | undefined> {
  return caseWorkload(join(ROOT, "test/cases/bench", name));
}

export const ROWS: readonly Row[] = [
  ...["local-sync", "local-task"].flatMap((device) =>
    ["tiny", "chain", "loop"].map((name) => ({ name, device, prepare: () => benchCase(name) })),
  ),
  ...["toy_clip_f32", "toy_llama"].map((name) => ({
    name,
    device: "local-task",
    prepare: () => caseWorkload(join(MODEL_CASES, name)),
  })),
  { name: "minilm", device: "local-task", prepare: minilm },
  { name: "smollm2", device: "local-task", prepare: smollm2Decode },
];
