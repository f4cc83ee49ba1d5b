import { invalidArgument, toRtError } from "@rt/base/internal";
import { obtainEntry } from "../cache/entry.ts";
import { checkOptions } from "../options.ts";
import type { WorkOptions } from "../progress.ts";
import { checkSource, checkUnchanged, type SourceInput } from "../source.ts";
import { digestsOf, runWorker } from "./importer.ts";

/** An input or an output, as an ONNX file declares it. */
export interface OnnxPort {
  readonly name: string;
  /** As ONNX names it, such as `float` or `int64`. What is no tensor has none. */
  readonly elementType?: string;
  /** A dynamic dimension is its name, or null. A file may leave the shape out. */
  readonly shape?: readonly (number | string | null)[];
}

export interface OnnxDescription {
  readonly inputs: readonly OnnxPort[];
  readonly outputs: readonly OnnxPort[];
}

/** Reads what an ONNX model declares, without compiling it. */
export async function describeOnnx(source: SourceInput, options: WorkOptions = {}): Promise<OnnxDescription> {
  try {
    checkOptions(options, ["signal", "progress"]);
    const model = checkSource(source);
    if (model.kind !== "onnx") throw invalidArgument("the source", "an ONNX model", source);
    const { content, label } = model;
    const digests = await digestsOf(model);
    async function build(): Promise<OnnxDescription> {
      const description = await runWorker<OnnxDescription>({ source: content }, label, options.signal);
      if (typeof content === "string") await checkUnchanged(content, digests[0]);
      return description;
    }
    const entry = await obtainEntry({ inputs: ["onnx description", digests], build }, options);
    entry.release();
    return entry.details;
  } catch (error) {
    throw toRtError(error);
  }
}
