import { writeFileSync } from "node:fs";
import { type NewParameter, writeParameters } from "@rt/formats";
import { bytesOf } from "./dtype.ts";
import { fuse } from "./fuse/fuse.ts";
import type { Precision } from "./fuse/products.ts";
import type { Graph } from "./graph.ts";
import { writeModule } from "./mlir/module.ts";
import type { Weight } from "./mlir/tensors.ts";
import { keepChannelsLast } from "./passes/channels-last.ts";
import { lower } from "./passes/lower.ts";
import { rewrite } from "./passes/rewrite.ts";
import { widenHalves } from "./passes/widen-halves.ts";

export interface ProgramOptions {
  /** The files to write. That of the weights is left out where there are none. */
  readonly mlirPath: string;
  readonly weightsPath: string;
  /** In which the module looks for its weights. */
  readonly scope: string;
  /** Whether to give the heavy steps to rt's CPU kernels. */
  readonly kernels: boolean;
  /** Of the products that run on those kernels. */
  readonly precision?: Precision;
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

/** Changes a graph into the steps that will run. */
export function optimize(graph: Graph, options: Omit<ProgramOptions, "mlirPath" | "weightsPath" | "scope">): void {
  // Later checks have told more about the sizes of earlier nodes.
  rewrite(graph);
  if (options.kernels) widenHalves(graph);
  keepChannelsLast(graph);
  if (options.kernels) fuse(graph, options.precision ?? "f32");
  lower(graph);
}

/** Optimizes a graph, and writes what IREE's compiler takes. */
export function writeProgram(graph: Graph, options: ProgramOptions): void {
  optimize(graph, options);
  const { text, weights } = writeModule(graph, options.scope, options.kernels);
  if (weights.length > 0) writeParameters(options.weightsPath, weights.map(asParameter), { format: "irpa" });
  writeFileSync(options.mlirPath, text);
}
