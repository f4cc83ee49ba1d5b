import { dirname } from "node:path";
import { readBytes, withFile } from "@rt/formats/internal";
import { Graph, Tracer, Value } from "@rt/graph/internal";
import { damaged, decodeModel } from "./file/decode.ts";
import { ExternalData } from "./file/external-data.ts";
import type { GraphProto, ModelProto, ValueInfoProto } from "./file/messages.ts";
import { type Binding, domainOf, Importer } from "./importer.ts";
import { checkOptions, declareInput, describePort, type ImportOptions, type Signature } from "./inputs.ts";
import { checkLimit, LIMITS } from "./limits.ts";
import { NEWEST_OPSET } from "./operators/table.ts";
import { namesOf } from "./order.ts";
import { withOneRank } from "./values/flow.ts";
import { Narrow, Variants } from "./values/kinds.ts";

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

function readModel(source: string | Uint8Array): { model: ModelProto; main: GraphProto; declared: ValueInfoProto[] } {
  const model = decodeModel(typeof source === "string" ? readFile(source) : source);
  const main = model.graph;
  if (!main?.outputs.length) throw damaged("it has no graph with outputs");
  // Old files list their weights among the inputs.
  const weights = new Set([
    ...namesOf(main.initializers),
    ...main.sparseInitializers.map(({ values }) => values?.name),
  ]);
  return { model, main, declared: main.inputs.filter(({ name = "" }) => !weights.has(name)) };
}

/** What a file declares of its inputs and outputs. */
export function describeModel(source: string | Uint8Array): Signature {
  const { main, declared } = readModel(source);
  return { inputs: declared.map(describePort), outputs: main.outputs.map(describePort) };
}

/** Reads a model from its path or its bytes. Shapes are inferred from the inputs: what else the file declares is often stale. */
export function importModel(source: string | Uint8Array, options: ImportOptions = {}): ImportedModel {
  const { model, main, declared } = readModel(source);
  const graph = new Graph();
  const tracer = options.trace ? new Tracer() : undefined;
  const external = new ExternalData(typeof source === "string" ? dirname(source) : undefined);
  const importer = new Importer(graph, model, external, tracer);

  checkOptions(declared.map(describePort), options);
  const inputs = new Map<string, Binding>();
  for (const input of declared) {
    const { name = "" } = input;
    if (inputs.has(name)) throw damaged(`it has two inputs named "${name}"`);
    inputs.set(
      name,
      importer.orRefused(`the input ${JSON.stringify(name)}`, () => declareInput(graph, input, options)),
    );
  }
  graph.body.parameters.forEach((value, index) => tracer?.trace(graph.inputNames[index], value, []));
  const results = importer.importMain(main, inputs);
  main.outputs.forEach(({ name = "", type }, index) => {
    const [result, where] = [results[index], `the output ${JSON.stringify(name)}`];
    if (result instanceof Value) graph.output(name, result);
    else if (result instanceof Variants)
      graph.output(name, withOneRank(result, type?.tensor?.shape?.dims.length, where));
    else if (result instanceof Narrow)
      importer.refusals.add(`an output of the element type ${result.type.name}`, where);
    else if (typeof result !== "symbol") importer.refusals.add("an output that is no tensor", where);
  });
  importer.refusals.throwIfAny();

  const opset = model.opsets.find((each) => domainOf(each) === "")?.version ?? 0;
  const warnings =
    opset > NEWEST_OPSET
      ? [`the model has ONNX opset ${opset}, and rt took its operators to mean what they do in ${NEWEST_OPSET}`]
      : [];
  return { graph, dataFiles: [...external.files.keys()].sort(), warnings };
}
