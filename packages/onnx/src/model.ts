import { dirname } from "node:path";
import { readBytes, withFile } from "@rt/formats/internal";
import { type Dimension, Graph, invalid, Value } from "@rt/graph/internal";
import { damaged, decodeModel } from "./file/decode.ts";
import { dtypeOf, unsupported } from "./file/element-types.ts";
import { ExternalData } from "./file/external-data.ts";
import type { ValueInfoProto } from "./file/messages.ts";
import { type Binding, domainOf, Importer } from "./importer.ts";
import { checkLimit, LIMITS } from "./limits.ts";
import { NEWEST_OPSET } from "./operators/table.ts";
import { namesOf } from "./order.ts";

export interface ImportOptions {
  /** Sizes for the inputs' dynamic dimensions, by name. */
  readonly dimensions?: Readonly<Record<string, number>>;
}

export interface ImportedModel {
  /** Its weights are read when it is written, so the model's files must stay until then. */
  readonly graph: Graph;
  /** The files of external data that the graph reads, from the model's folder. */
  readonly dataFiles: readonly string[];
  readonly warnings: readonly string[];
}

function readFile(path: string): Uint8Array {
  return withFile(path, (source) => {
    checkLimit("its size in bytes", source.size, LIMITS.bytes);
    return readBytes(source, 0, source.size, "the model");
  });
}

function checkDimensionNames(inputs: readonly ValueInfoProto[], wanted: readonly string[]): void {
  const known = new Set(inputs.flatMap(({ type }) => namesOf(type?.tensor?.shape?.dims ?? [])).filter(Boolean));
  const unknown = wanted.find((name) => !known.has(name));
  if (unknown === undefined) return;
  const offered =
    known.size > 0 ? `its inputs have ${[...known].sort().join(", ")}` : "its inputs have no named dimension";
  throw invalid(`it has no dimension named "${unknown}"; ${offered}`);
}

function declareInput(graph: Graph, { name = "", type }: ValueInfoProto, sizes: ReadonlyMap<string, number>): Value {
  if (!type?.tensor) throw unsupported("an input that is no tensor");
  if (!type.tensor.shape)
    throw invalid(`its input "${name}" has no shape; export it with one, whose sizes may be dynamic`);
  checkLimit(`the rank of its input "${name}"`, type.tensor.shape.dims.length, LIMITS.rank);
  const dimensions = type.tensor.shape.dims.map(({ name: label, value = -1 }): Dimension => {
    // Exporters write -1 or "?" for a dynamic dimension with no name.
    if (label) return sizes.get(label) ?? (label === "?" ? undefined : label);
    if (!Number.isSafeInteger(value) && value > 0) throw damaged(`its input "${name}" has a dimension of ${value}`);
    return value >= 0 ? value : undefined;
  });
  return graph.input(name, dtypeOf(type.tensor.elementType), dimensions);
}

/** Reads a model from its path or its bytes. Shapes are inferred from the inputs: what else the file declares is often stale. */
export function importModel(source: string | Uint8Array, { dimensions = {} }: ImportOptions = {}): ImportedModel {
  const model = decodeModel(typeof source === "string" ? readFile(source) : source);
  const main = model.graph;
  if (!main?.outputs.length) throw damaged("it has no graph with outputs");
  const graph = new Graph();
  const external = new ExternalData(typeof source === "string" ? dirname(source) : undefined);
  const importer = new Importer(graph, model, external);

  // Old files list their weights among the inputs.
  const weights = new Set([
    ...namesOf(main.initializers),
    ...main.sparseInitializers.map(({ values }) => values?.name),
  ]);
  const declared = main.inputs.filter(({ name = "" }) => !weights.has(name));
  checkDimensionNames(declared, Object.keys(dimensions));
  const sizes = new Map(Object.entries(dimensions));
  const inputs = new Map<string, Binding>();
  for (const input of declared) {
    const { name = "" } = input;
    if (inputs.has(name)) throw damaged(`it has two inputs named "${name}"`);
    inputs.set(
      name,
      importer.orRefused(`the input ${JSON.stringify(name)}`, () => declareInput(graph, input, sizes)),
    );
  }
  const results = importer.importMain(main, inputs);
  namesOf(main.outputs).forEach((name, index) => {
    const result = results[index];
    if (result instanceof Value) graph.output(name, result);
    else if (typeof result !== "symbol")
      importer.refusals.add("an output that is no tensor", `the output ${JSON.stringify(name)}`);
  });
  importer.refusals.throwIfAny();

  const opset = model.opsets.find((each) => domainOf(each) === "")?.version ?? 0;
  const warnings =
    opset > NEWEST_OPSET
      ? [`the model has ONNX opset ${opset}, and rt took its operators to mean what they do in ${NEWEST_OPSET}`]
      : [];
  return { graph, dataFiles: [...external.files.keys()].sort(), warnings };
}
