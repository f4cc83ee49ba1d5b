// What the tools ask about a source, to name a module's steps as the model does.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { toRtError } from "@rt/base/internal";
import type { Explanation } from "@rt/graph/internal";
import { digestFile } from "./cache/digest.ts";
import { obtainEntry } from "./cache/entry.ts";
import { compile, importSettings } from "./compile.ts";
import { runWorker } from "./onnx/importer.ts";
import type { CompileOptions } from "./options.ts";
import { resolveTargets } from "./targets.ts";

/** The steps that an ONNX file compiles to. With the `shapes` of a call's inputs, their sizes are numbers. */
export async function explainOnnx(
  path: string,
  options: CompileOptions,
  shapes: readonly (readonly number[])[] = [],
): Promise<Explanation> {
  try {
    const settings = importSettings(options, await resolveTargets(options, options.flags ?? []));
    return await runWorker<Explanation>({ source: path, shapes, ...settings }, path, options.signal);
  } catch (error) {
    throw toRtError(error);
  }
}

export interface ImportCall {
  /** As in `hal.command_buffer.dispatch`. */
  readonly callee: string;
  /** As in `model.mlir:5`. */
  readonly line?: string;
  /** Of the steps of an ONNX model that it came from, ascending. */
  readonly stepIds: readonly number[];
}

const LISTING_FLAGS = [
  "--compile-to=vm",
  "--mlir-print-debuginfo",
  "--mlir-print-local-scope",
  "--mlir-elide-elementsattrs-if-larger=8",
];

async function readCalls(listing: string): Promise<ImportCall[]> {
  const calls: ImportCall[] = [];
  for await (const text of createInterface({ input: createReadStream(listing) })) {
    const [, callee] = /^\s*(?:%[^=]*= )?vm\.call[\w.]* @(hal\.[\w.]+)\(/.exec(text) ?? [];
    if (!callee) continue;
    const [, file, line] = /"([^"]*)":(\d+):\d+/.exec(text) ?? [];
    const stepIds = Array.from(text.matchAll(/\("#(\d+)"\)/g), ([, id]) => Number(id)).sort((a, b) => a - b);
    calls.push({ callee, line: stepIds.length === 0 ? file && `${file}:${line}` : undefined, stepIds });
  }
  return calls;
}

/** The calls of `hal` in a source's module, in the order of its bytecode. A module itself keeps the lines of one function only. */
export async function listImportCalls(path: string, given: CompileOptions): Promise<ImportCall[]> {
  const options = { ...given, onWarning: () => {} };
  const compiled = await compile(path, options);
  async function build(): Promise<ImportCall[]> {
    const listing = await compile(path, { ...options, flags: [...(options.flags ?? []), ...LISTING_FLAGS] });
    return readCalls(listing.path).finally(() => listing.dispose());
  }
  try {
    const entry = await obtainEntry(
      { inputs: ["import calls", path, await digestFile(path), compiled.path], build },
      options,
    );
    entry.release();
    return entry.details;
  } finally {
    compiled.dispose();
  }
}
