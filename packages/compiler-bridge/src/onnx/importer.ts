// Runs the importer on its thread, and says what its results depend on.
import { subtle } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { RtError, type StatusCode } from "@rt/base";
import { abortError } from "@rt/base/internal";
import { digestFile } from "../cache/digest.ts";
import type { OnnxSource } from "../source.ts";
import type { WorkerOutcome, WorkerRequest } from "./worker.ts";

export class ImportError extends RtError {
  /** Whether fixing more of the inputs may help. To a caller, that is one more bad argument. */
  readonly dependsOnCall: boolean;

  constructor(code: StatusCode, message: string) {
    super(code === "FAILED_PRECONDITION" ? "INVALID_ARGUMENT" : code, message);
    this.dependsOnCall = code === "FAILED_PRECONDITION";
  }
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

export async function runWorker<Report>(
  request: WorkerRequest,
  label: string,
  signal: AbortSignal | undefined,
): Promise<Report> {
  // The application's own flags, such as a loader, are not for this thread.
  const worker = new Worker(join(import.meta.dirname, "../dist/import-worker.cjs"), {
    workerData: request,
    execArgv: [],
  });
  let outcome: WorkerOutcome;
  try {
    [outcome] = (await once(worker, "message", { signal })) as [WorkerOutcome];
  } catch (error) {
    if (signal?.aborted) throw abortError(signal);
    const { code, message } = error as NodeJS.ErrnoException;
    outcome = { code: code === "ERR_WORKER_OUT_OF_MEMORY" ? "RESOURCE_EXHAUSTED" : "INTERNAL", message };
  } finally {
    await worker.terminate();
  }
  if ("code" in outcome) throw new ImportError(outcome.code, `could not import ${label}: ${outcome.message}`);
  return outcome as Report;
}

/** Of a model's own file, and of the importer. */
export async function digestsOf({ content }: OnnxSource): Promise<[model: string, importer: string[]]> {
  const model =
    typeof content === "string"
      ? await digestFile(content)
      : Buffer.from(await subtle.digest("SHA-256", content)).toString("hex");
  return [model, await (importerDigests ??= digestImporter())];
}
