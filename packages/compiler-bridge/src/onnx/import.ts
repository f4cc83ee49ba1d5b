import { existsSync, readFileSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { RtError } from "@rt/base";
import { digestFile, digestOf } from "../cache/digest.ts";
import { type Entry, obtainEntry } from "../cache/entry.ts";
import { PACKAGE_FOLDER } from "../folders.ts";
import { COMPILER_VERSION } from "../install/compiler.ts";
import { formatCommand, lastLines, runProgram } from "../process.ts";
import { runStep, type WorkOptions } from "../progress.ts";
import { checkUnchanged } from "../source.ts";

const SCRIPT = join(PACKAGE_FOLDER, "python/import_onnx.py");

/** The scope of an imported model's parameters. */
export const ONNX_SCOPE = "model";

export type Dimensions = Readonly<Record<string, number>>;

interface Report {
  readonly refusal?: string;
  readonly dataFiles: string[];
  readonly fallbacks: string[];
}

export interface ImportDetails {
  /** The digests of the files beside the model that hold its weights. */
  readonly dataFiles: Record<string, string | undefined>;
  readonly fallbacks: readonly string[];
}

async function digestData(model: string, names: readonly string[]): Promise<ImportDetails["dataFiles"]> {
  const digests: ImportDetails["dataFiles"] = {};
  for (const name of names) {
    const path = join(dirname(model), name);
    digests[name] = existsSync(path) ? await digestFile(path) : undefined;
  }
  return digests;
}

async function runImporter(
  path: string,
  dimensions: Dimensions,
  folder: string,
  options: WorkOptions,
): Promise<Report> {
  const { command, packages } = await (await import("./python.ts")).preparePython(options);
  const commandFor = (folder: string): string[] => {
    const request = { packages, source: resolve(path), folder, dimensions, scope: ONNX_SCOPE };
    return [command, "-I", "-S", SCRIPT, JSON.stringify(request)];
  };
  const finished = await runStep(`Importing ${path}`, options, () => runProgram(commandFor(folder), options.signal));
  if (!finished.succeeded) {
    const said = finished.signal ?? lastLines(finished.output, 4);
    const repeat = `To repeat it, run:\n  ${formatCommand(commandFor("."))}`;
    throw new RtError("INTERNAL", `the ONNX importer failed on ${path}:\n${said}\n${repeat}`);
  }
  const report = JSON.parse(await readFile(join(folder, "report.json"), "utf8")) as Report;
  await rm(join(folder, "report.json"));
  if (report.refusal) throw new RtError("INVALID_ARGUMENT", `could not import ${path}: ${report.refusal}`);
  return report;
}

/** An entry with model.mlir, and model.irpa where the model has weights. All targets share it. */
export async function importOnnx(
  path: string,
  dimensions: Dimensions,
  salt: string | undefined,
  options: WorkOptions,
): Promise<Entry<ImportDetails>> {
  const digest = await digestFile(path);
  const inputs = [
    "onnx",
    digest,
    Object.entries(dimensions).sort(),
    COMPILER_VERSION,
    digestOf(readFileSync(SCRIPT)),
    salt,
  ];
  async function build(folder: string): Promise<ImportDetails> {
    const { dataFiles, fallbacks } = await runImporter(path, dimensions, folder, options);
    await checkUnchanged(path, digest);
    return { dataFiles: await digestData(path, dataFiles), fallbacks };
  }

  // Only an import tells which data files a model has. Models that differ in those alone get a key that holds them.
  const first = await obtainEntry({ inputs, build }, options);
  let matches = false;
  try {
    const dataFiles = await digestData(path, Object.keys(first.details.dataFiles));
    matches = JSON.stringify(dataFiles) === JSON.stringify(first.details.dataFiles);
    return matches ? first : await obtainEntry({ inputs: [inputs, dataFiles], build }, options);
  } finally {
    if (!matches) first.release();
  }
}
