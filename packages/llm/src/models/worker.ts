// Writes one stage's program and weights. That may take minutes, so it has a thread of its own, which an abort can end.
import { parentPort, workerData } from "node:worker_threads";
import type { StatusCode } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { type ProgramOptions, writeProgram } from "@rt/graph/internal";
import { Parameters } from "@rt/io";
import type { Checkpoint } from "./architecture.ts";
import { layoutOf } from "./layout.ts";
import { buildStage, type Stage } from "./llama.ts";

export interface BuildRequest {
  readonly checkpoint: Checkpoint;
  readonly stage: Stage;
  readonly program: ProgramOptions;
}

export type BuildOutcome = { readonly code: StatusCode; readonly message: string } | null;

function build({ checkpoint, stage, program }: BuildRequest): BuildOutcome {
  try {
    using parameters = Parameters.open(checkpoint.paths);
    writeProgram(buildStage(checkpoint.architecture, layoutOf(checkpoint, parameters), stage), program);
    return null;
  } catch (error) {
    const { code, message } = toRtError(error);
    return code === "UNKNOWN" ? { code: "INTERNAL", message: (error as Error).stack ?? message } : { code, message };
  }
}

parentPort?.postMessage(build(workerData as BuildRequest));
