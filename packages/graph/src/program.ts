import { writeFileSync } from "node:fs";
import { type NewParameter, writeParameters } from "@rt/formats";
import { cudaSource, type Precision } from "@rt/kernels/internal";
import { bytesOf } from "./dtype.ts";
import { fuse } from "./fuse/fuse.ts";
import { fuseReductions } from "./fuse/reductions.ts";
import type { Graph } from "./graph.ts";
import type { KernelTarget } from "./mlir/failures.ts";
import { writeModule } from "./mlir/module.ts";
import type { Weight } from "./mlir/tensors.ts";
import { keepChannelsLast } from "./passes/channels-last.ts";
import { planLaunches } from "./passes/cuda.ts";
import { lower } from "./passes/lower.ts";
import { precisionsOf } from "./passes/precision.ts";
import { rewrite } from "./passes/rewrite.ts";
import { roundOperands } from "./passes/round-operands.ts";
import { widenHalves } from "./passes/widen-halves.ts";

export interface ProgramOptions {
  /** The files to write. That of the weights is left out where there are none. */
  readonly mlirPath: string;
  readonly weightsPath: string;
  /** In which the module looks for its weights. */
  readonly scope: string;
  /** Whether to give the heavy steps to rt's kernels. */
  readonly kernels: boolean;
  /** Of those kernels. The default is the CPU. */
  readonly target?: KernelTarget;
  /** Of the products that run on them. A CPU has only f32 and bf16. */
  readonly precision?: Precision;
}

/** The MLIR lacks the attribute `#ptx_NAME`, which is the PTX of `source` as a dense vector of bytes. */
export interface CudaSource {
  readonly name: string;
  readonly source: string;
}

/** Holds the elements of one weight at a time. */
function asParameter({ load, ...description }: Weight): NewParameter {
  let bytes: Uint8Array | undefined;
  function read(offset: number, length: number): Uint8Array {
    const piece = (bytes ??= bytesOf(load())).subarray(offset, offset + length);
    if (offset + length === description.byteLength) bytes = undefined;
    return piece;
  }
  return { ...description, read };
}

const targetOf = ({ kernels, target = "cpu" }: Pick<ProgramOptions, "kernels" | "target">): KernelTarget | undefined =>
  kernels ? target : undefined;

/** Changes a graph into the steps that will run. */
export function optimize(graph: Graph, options: Omit<ProgramOptions, "mlirPath" | "weightsPath" | "scope">): void {
  const [target, { precision = "f32" }] = [targetOf(options), options];
  // Later checks have told more about the sizes of earlier nodes.
  rewrite(graph);
  const precisions = target === "cuda" ? precisionsOf(graph, precision) : undefined;
  if (options.kernels) widenHalves(graph);
  keepChannelsLast(graph);
  // Tensor cores round as they load, so weights keep their layout there.
  if (target) fuse(graph, target === "cpu" && precision === "bf16" ? "bf16" : "f32");
  lower(graph);
  if (!precisions) return;
  fuseReductions(graph);
  roundOperands(graph, precisions);
  planLaunches(graph, precisions);
}

/** Optimizes a graph, and writes what IREE's compiler takes. */
export function writeProgram(graph: Graph, options: ProgramOptions): CudaSource[] {
  optimize(graph, options);
  const { text, weights, cudaPrograms } = writeModule(graph, options.scope, targetOf(options));
  if (weights.length > 0) writeParameters(options.weightsPath, weights.map(asParameter), { format: "irpa" });
  writeFileSync(options.mlirPath, text);
  return cudaPrograms.map((program) => ({ name: program.name, source: cudaSource(program) }));
}
