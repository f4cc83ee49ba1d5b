import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { RtError } from "@rt/base";
import { digestFile } from "../cache/digest.ts";
import { type Entry, obtainEntry } from "../cache/entry.ts";
import { addCudaKernels, cudaKernelsIdentity } from "../cuda-kernels.ts";
import { runStep, type WorkOptions } from "../progress.ts";
import { checkUnchanged, type OnnxSource } from "../source.ts";
import { digestsOf, runWorker } from "./importer.ts";
import type { ImportReport, ImportRequest } from "./worker.ts";

/** The scope of an imported model's parameters. */
export const ONNX_SCOPE = "model";
export const PROGRAM_FILE = "model.mlir";
export const WEIGHTS_FILE = "model.irpa";

export type ImportSettings = Pick<
  ImportRequest,
  "dimensions" | "inputs" | "kernels" | "target" | "precision" | "trace"
>;

export interface ImportDetails {
  /** The digests of the files beside the model that hold its weights. */
  readonly dataFiles: readonly (readonly [name: string, digest: string | null])[];
  readonly warnings: readonly string[];
}

/** An entry with the program, and with its weights where it has any. */
export async function importOnnx(
  model: OnnxSource,
  settings: ImportSettings,
  options: WorkOptions & { readonly cache?: boolean },
): Promise<Entry<ImportDetails>> {
  const { content, label } = model;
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
  const [digest, importer] = await digestsOf(model);
  const { dimensions = {}, inputs: fixed = {}, kernels, target, precision, trace } = settings;
  const salt = options.cache === false ? randomUUID() : undefined;
  const inputs = [
    "onnx",
    digest,
    Object.entries(dimensions).sort(),
    kernels,
    precision,
    trace,
    target === "cuda" && (await cudaKernelsIdentity()),
    Object.entries(fixed).sort(([a], [b]) => (a < b ? -1 : 1)),
    importer,
    salt,
  ];

  async function build(folder: string): Promise<ImportDetails> {
    const files = { mlirPath: join(folder, PROGRAM_FILE), weightsPath: join(folder, WEIGHTS_FILE), scope: ONNX_SCOPE };
    const request = { source, ...settings, ...files };
    const report = await runStep(`Importing ${label}`, options, () =>
      runWorker<ImportReport>(request, label, options.signal),
    );
    if (typeof source === "string") await checkUnchanged(source, digest);
    const dataFiles = await digestData(report.dataFiles.map(([name]) => name));
    for (const [name, changedAt] of report.dataFiles) {
      if (statSync(pathOf(name), { bigint: true }).ctimeNs === changedAt) continue;
      throw new RtError("ABORTED", `${pathOf(name)} changed while it was being compiled; try again`);
    }
    await addCudaKernels(files.mlirPath, report.cudaSources, options);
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
