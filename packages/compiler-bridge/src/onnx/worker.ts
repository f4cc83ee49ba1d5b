// Imports one model. That takes seconds and much memory, so it has a thread of its own, which an abort can end.
import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import type { StatusCode } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import {
  type CudaSource,
  explain,
  type Explanation,
  optimize,
  type ProgramOptions,
  writeProgram,
} from "@rt/graph/internal";
import { describeModel, importModel, type ImportOptions, type Signature } from "@rt/onnx/internal";

export interface ImportRequest extends ImportOptions, ProgramOptions {
  readonly source: string | Uint8Array;
}

export interface ImportReport {
  /** Each file of external data, with its change time before any of its weights was read. */
  readonly dataFiles: readonly (readonly [name: string, changedAt: bigint])[];
  readonly warnings: readonly string[];
  readonly cudaSources: readonly CudaSource[];
}

/** Asks for the steps that an import would give, and writes nothing. */
export interface ExplainRequest extends Omit<ImportRequest, "mlirPath" | "weightsPath" | "scope"> {
  readonly shapes: readonly (readonly number[])[];
}

/** A source alone asks for its signature. */
export type WorkerRequest = ImportRequest | ExplainRequest | Pick<ImportRequest, "source">;
export type WorkerOutcome =
  ImportReport | Explanation | Signature | { readonly code: StatusCode; readonly message: string };

function run(request: WorkerRequest): WorkerOutcome {
  try {
    if ("shapes" in request) {
      const { graph } = importModel(request.source, request);
      optimize(graph, request);
      return explain(graph, request.shapes);
    }
    if (!("scope" in request)) return describeModel(request.source);
    const { graph, dataFiles, warnings } = importModel(request.source, request);
    const changedAt = (name: string): bigint =>
      statSync(join(dirname(request.source as string), name), { bigint: true }).ctimeNs;
    const report = { dataFiles: dataFiles.map((name) => [name, changedAt(name)] as const), warnings };
    return { ...report, cudaSources: writeProgram(graph, request) };
  } catch (error) {
    const { code, message } = toRtError(error);
    return code === "UNKNOWN" ? { code: "INTERNAL", message: (error as Error).stack ?? message } : { code, message };
  }
}

parentPort?.postMessage(run(workerData as WorkerRequest));
