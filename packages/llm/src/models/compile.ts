// From a stage of a checkpoint to a loaded module, by way of rt's cache.
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { RtError } from "@rt/base";
import { abortError } from "@rt/base/internal";
import { compile, type WorkOptions } from "@rt/compiler-bridge";
import {
  addCudaKernels,
  cudaKernelsIdentity,
  digestFile,
  GRAPH_FLAGS,
  obtainEntry,
  runStep,
} from "@rt/compiler-bridge/internal";
import { type CudaSource, specialize } from "@rt/graph/internal";
import { type Device, load, type Model } from "@rt/runtime";
import { readText } from "../files.ts";
import type { Owned } from "../owned.ts";
import type { Checkpoint } from "./architecture.ts";
import type { Stage } from "./llama.ts";
import type { BuildOutcome, BuildRequest } from "./worker.ts";

const [PROGRAM_FILE, WEIGHTS_FILE, SCOPE] = ["model.mlir", "model.irpa", "model"];

/** What writes a program is known by its code, since a clone's packages change without a new version. */
function codeFiles(): string[] {
  const { resolve } = createRequire(import.meta.filename);
  const folders = [
    import.meta.dirname,
    ...["graph", "kernels"].map((name) => dirname(resolve(`@rt/${name}/internal`))),
  ];
  const files = folders.flatMap((folder) =>
    readdirSync(folder)
      .sort()
      .map((name) => join(folder, name)),
  );
  return files.filter((path) => path.endsWith(".cjs"));
}

async function runWorker(request: BuildRequest, signal: AbortSignal | undefined): Promise<CudaSource[]> {
  // The application's own flags, such as a loader, are not for this thread.
  const worker = new Worker(join(import.meta.dirname, "build-worker.cjs"), { workerData: request, execArgv: [] });
  try {
    const [outcome] = (await once(worker, "message", { signal })) as [BuildOutcome];
    if (Array.isArray(outcome)) return outcome;
    throw new RtError(outcome.code, outcome.message);
  } catch (error) {
    throw signal?.aborted ? abortError(signal) : error;
  } finally {
    await worker.terminate();
  }
}

/** Gives the folder of the program and its weights, which `owned` keeps in the cache. `files` are the checkpoint's. */
export async function writeStage(
  checkpoint: Checkpoint,
  files: readonly string[],
  stage: Stage,
  { signal, progress }: WorkOptions,
  owned: Owned,
): Promise<string> {
  const digestAll = (): Promise<string[]> => Promise.all(files.map(digestFile));
  const { label, paths: _, ...content } = checkpoint;
  const digests = await runStep(`Reading ${label}`, { progress }, digestAll);
  async function build(folder: string): Promise<null> {
    const paths = { mlirPath: join(folder, PROGRAM_FILE), weightsPath: join(folder, WEIGHTS_FILE) };
    const request = { checkpoint, stage, files: { ...paths, scope: SCOPE } };
    const sources = await runStep(`Packing the weights of ${label}`, { progress }, () => runWorker(request, signal));
    await addCudaKernels(paths.mlirPath, sources, { signal, progress });
    if (String(await digestAll()) === String(digests)) return null;
    throw new RtError("ABORTED", `${label} changed while it was being compiled; try again`);
  }
  const code = await Promise.all([...codeFiles().map(digestFile), stage.target === "cuda" && cudaKernelsIdentity()]);
  const entry = await obtainEntry({ inputs: ["llm", code, digests, content, stage], build }, { signal, progress });
  owned.add({ [Symbol.dispose]: () => entry.release() });
  return entry.folder;
}

/** With `shapes`, the module takes only inputs that have them. */
export async function loadStage(
  folder: string,
  device: Device,
  { signal, progress }: WorkOptions,
  shapes?: readonly (readonly number[])[],
): Promise<Model> {
  const program = readText(join(folder, PROGRAM_FILE));
  const source = { text: shapes ? specialize(program, shapes) : program, name: "the model's program" };
  using compiled = await compile(source, { device, flags: GRAPH_FLAGS, signal, progress });
  return await load(compiled, { device, parameters: { [SCOPE]: join(folder, WEIGHTS_FILE) }, signal });
}
