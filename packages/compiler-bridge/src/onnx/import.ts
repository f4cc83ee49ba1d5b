import { randomUUID, subtle } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { Worker } from "node:worker_threads";
import { RtError } from "@rt/base";
import { abortError } from "@rt/base/internal";
import { digestFile } from "../cache/digest.ts";
import { type Entry, obtainEntry } from "../cache/entry.ts";
import { runStep, type WorkOptions } from "../progress.ts";
import { checkUnchanged, type OnnxSource } from "../source.ts";
import type { ImportOutcome, ImportReport, ImportRequest } from "./worker.ts";

/** The scope of an imported model's parameters. */
export const ONNX_SCOPE = "model";
export const PROGRAM_FILE = "model.mlir";
export const WEIGHTS_FILE = "model.irpa";

export type ImportSettings = Pick<ImportRequest, "dimensions" | "kernels" | "precision">;

export interface ImportDetails {
  /** The digests of the files beside the model that hold its weights. */
  readonly dataFiles: readonly (readonly [name: string, digest: string | null])[];
  readonly warnings: readonly string[];
}

let importerDigests: Promise<string[]> | undefined;

/** The importer is known by its code, since a clone's packages change without a new version. */
function digestImporter(): Promise<string[]> {
  let from = import.meta.filename;
  const folders = ["onnx", "graph", "kernels"].map((name) =>
    dirname((from = createRequire(from).resolve(`@rt/${name}/internal`))),
  );
  const files = folders.flatMap((folder) =>
    readdirSync(folder)
      .sort()
      .map((name) => join(folder, name)),
  );
  return Promise.all(files.filter((path) => path.endsWith(".cjs")).map(digestFile));
}

async function runWorker(
  request: ImportRequest,
  label: string,
  signal: AbortSignal | undefined,
): Promise<ImportReport> {
  // The application's own flags, such as a loader, are not for this thread.
  const worker = new Worker(join(import.meta.dirname, "../dist/import-worker.cjs"), {
    workerData: request,
    execArgv: [],
  });
  let outcome: ImportOutcome;
  try {
    [outcome] = (await once(worker, "message", { signal })) as [ImportOutcome];
  } catch (error) {
    if (signal?.aborted) throw abortError(signal);
    const { code, message } = error as NodeJS.ErrnoException;
    outcome = { code: code === "ERR_WORKER_OUT_OF_MEMORY" ? "RESOURCE_EXHAUSTED" : "INTERNAL", message };
  } finally {
    await worker.terminate();
  }
  if ("code" in outcome) throw new RtError(outcome.code, `could not import ${label}: ${outcome.message}`);
  return outcome;
}

/** An entry with the program, and with its weights where it has any. */
export async function importOnnx(
  { content, label }: OnnxSource,
  settings: ImportSettings,
  options: WorkOptions & { readonly cache?: boolean },
): Promise<Entry<ImportDetails>> {
  const source = typeof content === "string" ? resolve(content) : content;
  const pathOf = (name: string): string => join(dirname(source as string), name);
  async function digestData(names: readonly string[]): Promise<ImportDetails["dataFiles"]> {
    const digests: [string, string | null][] = [];
    for (const name of names)
      digests.push([
        name,
        typeof source === "string" && existsSync(pathOf(name)) ? await digestFile(pathOf(name)) : null,
      ]);
    return digests;
  }
  const digest =
    typeof source === "string"
      ? await digestFile(source)
      : Buffer.from(await subtle.digest("SHA-256", source)).toString("hex");
  const { dimensions = {}, kernels, precision } = settings;
  const salt = options.cache === false ? randomUUID() : undefined;
  const inputs = [
    "onnx",
    digest,
    Object.entries(dimensions).sort(),
    kernels,
    precision,
    await (importerDigests ??= digestImporter()),
    salt,
  ];

  async function build(folder: string): Promise<ImportDetails> {
    const files = { mlirPath: join(folder, PROGRAM_FILE), weightsPath: join(folder, WEIGHTS_FILE), scope: ONNX_SCOPE };
    const request = { source, dimensions: { ...dimensions }, kernels, precision, ...files };
    const report = await runStep(`Importing ${label}`, options, () => runWorker(request, label, options.signal));
    if (typeof source === "string") await checkUnchanged(source, digest);
    const dataFiles = await digestData(report.dataFiles.map(([name]) => name));
    for (const [name, changedAt] of report.dataFiles) {
      if (statSync(pathOf(name), { bigint: true }).ctimeNs === changedAt) continue;
      throw new RtError("ABORTED", `${pathOf(name)} changed while it was being compiled; try again`);
    }
    return { dataFiles, warnings: report.warnings };
  }

  // Only an import tells which data files a model has. Models that differ in those alone get a key that holds them.
  const first = await obtainEntry({ inputs, build }, options);
  let matches = false;
  try {
    const dataFiles = await digestData(first.details.dataFiles.map(([name]) => name));
    matches = JSON.stringify(dataFiles) === JSON.stringify(first.details.dataFiles);
    return matches ? first : await obtainEntry({ inputs: [inputs, dataFiles], build }, options);
  } finally {
    if (!matches) first.release();
  }
}
