// Writes one stage's program and weights. That may take minutes, so it has a thread of its own, which an abort can end.
import { parentPort, workerData } from "node:worker_threads";
import type { StatusCode } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { type CudaSource, type ProgramOptions, writeProgram } from "@rt/graph/internal";
import { Parameters } from "@rt/io";
import type { Checkpoint } from "./architecture.ts";
import { layoutOf } from "./layout.ts";
import { buildStage, type Stage } from "./llama.ts";

export interface BuildRequest {
  readonly checkpoint: Checkpoint;
  readonly stage: Stage;
  readonly files: Pick<ProgramOptions, "mlirPath" | "weightsPath" | "scope">;
}

export type BuildOutcome = { readonly code: StatusCode; readonly message: string } | CudaSource[];

function build({ checkpoint, stage, files }: BuildRequest): BuildOutcome {
  try {
    using parameters = Parameters.open(checkpoint.paths);
    return writeProgram(buildStage(checkpoint.architecture, layoutOf(checkpoint, parameters), stage), {
      ...files,
      ...stage,
    });
  } catch (error) {
    const { code, message } = toRtError(error);
    return code === "UNKNOWN" ? { code: "INTERNAL", message: (error as Error).stack ?? message } : { code, message };
  }
}

parentPort?.postMessage(build(workerData as BuildRequest));
