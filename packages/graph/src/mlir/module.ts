// A graph as a module with two functions: `main$async`, which takes two fences, and `main`, which waits for it.
import type { CudaProgram } from "@rt/kernels/internal";
import type { DType } from "../dtype.ts";
import type { Graph, Value } from "../graph.ts";
import { usersOf } from "../passes/rewrite.ts";
import { atomOf, type Size, type SizeSymbol } from "../sizes/formula.ts";
import { BlockWriter } from "./blocks.ts";
import { writeOpaqueCall, writeOpaqueZero } from "./branches.ts";
import { type Tensor, typeOf } from "./code.ts";
import { executableOf } from "./cuda.ts";
import type { KernelTarget } from "./failures.ts";
import { FunctionWriter, type Weight } from "./tensors.ts";
import { elementType, quote, tensorType } from "./text.ts";

export interface WrittenModule {
  readonly text: string;
  readonly weights: readonly Weight[];
  readonly cudaPrograms: readonly CudaProgram[];
}

const VIEW = "!hal.buffer_view";

function reflectionOf({ body, inputNames, outputNames, overwrites }: Graph): string {
  const inputs = body.parameters.map(({ dtype, declaredShape }, index) => ({
    name: inputNames[index],
    dtype,
    shape: declaredShape,
  }));
  const outputs = body.results
    .map(({ dtype, shape }, index) => ({ name: outputNames[index], dtype, shape }))
    .filter((_, index) => !overwrites.has(index));
  type Port = { name: string; dtype: DType; shape: readonly Size[] };
  // A declaration quotes no name, so only the signature has the characters that would end one.
  const plain = (name: string): string => name.replace(/["{}]|(?<=,) (?=%)|(?<=\)) (?=->)/g, "_");
  const declare = (ports: Port[]): string =>
    ports.map(({ name, dtype, shape }) => `%${plain(name)}: ${tensorType(dtype, shape)}`).join(", ");
  const nameOf = (each: Size): number | string | null => {
    const atom = atomOf(each);
    return typeof each === "number" ? each : atom?.kind === "symbol" ? (atom.name ?? null) : null;
  };
  const describe = (ports: Port[]): unknown => ports.map((port) => ({ ...port, shape: port.shape.map(nameOf) }));
  const declaration = `sync func @main(${declare(inputs)}) -> (${declare(outputs)})`;
  const signature = JSON.stringify({ inputs: describe(inputs), outputs: describe(outputs) });
  return `iree.abi.stub, iree.reflection = {iree.abi.declaration = ${quote(declaration)}, rt.signature = ${quote(signature)}}`;
}

function writeImport(code: FunctionWriter, value: Value, view: string, name: string): void {
  const type = { dtype: value.dtype, sizes: value.declaredShape };
  type.sizes.forEach((each, axis) => {
    if (typeof each === "number") return;
    code.bind(atomOf(each) as SizeSymbol, code.define(`hal.buffer_view.dim<${view} : ${VIEW}>[${axis}] : index`));
  });
  // The import checks the same, but the compiler drops it where the elements are not used.
  const shape = type.sizes.map((each) => code.size(each)).join(", ");
  const element = code.once(`hal.element_type<${elementType(type.dtype)}> : i32`);
  const encoding = code.once("hal.encoding_type<dense_row_major> : i32");
  code.statement(
    `hal.buffer_view.assert<${view} : ${VIEW}> message(${quote(name)}) shape([${shape}]) type(${element}) encoding(${encoding})`,
  );
  const imported = code.define(
    `hal.tensor.import wait(%wait) => ${view} ${quote(name)} : ${VIEW} -> ${code.shapedType(type)}`,
  );
  code.remember(value, { ...type, name: imported });
}

/** Looks through steps that change no bits. Gives the value itself unless they end at an input. */
function inputBehind(value: Value): Value {
  let source = value;
  while (source.node.operands.length === 1 && elementType(source.node.operands[0].dtype) === elementType(value.dtype)) {
    const { operation, operands } = source.node;
    if (operation.kind === "elementwise" && operation.fn !== "cast" && operation.fn !== "bitcast") break;
    source = operands[0];
  }
  return source.node.operation.kind === "parameter" ? source : value;
}

function writeExports(
  code: FunctionWriter,
  { body, outputNames, overwrites }: Graph,
  checks: readonly Tensor[],
): string[] {
  const results = body.results.map((value, index) => {
    const tensor = code.reshape(code.tensor(value), value.shape);
    if (!overwrites.has(index)) return tensor;
    const place = `${code.shapedType(tensor)} to %input${overwrites.get(index)} : ${VIEW}`;
    return { ...tensor, name: code.define(`hal.tensor.alias wait(%wait) => ${tensor.name} : ${place}`) };
  });
  const [joined, awaited] = [code.name(), [...results, ...checks]];
  const operands = `${awaited.map(({ name }) => name).join(", ")} : ${awaited.map(typeOf).join(", ")}`;
  code.statement(`${joined}:${awaited.length} = hal.tensor.barrier join(${operands}) => %signal : !hal.fence`);
  return results.flatMap((tensor, index) => {
    if (overwrites.has(index)) return [];
    // The compiler hands back an input's own view for a result with its bits, unless their types are spelled otherwise.
    const { dtype } = body.results[index];
    const isRetyped = inputBehind(body.results[index]).dtype !== dtype;
    const stated = isRetyped ? `${tensorType(dtype.replace(/^i/, "si"), tensor.sizes)} as ` : "";
    return code.define(
      `hal.tensor.export ${joined}#${index} ${quote(outputNames[index])} : ${stated}${code.shapedType(tensor)} -> ${VIEW}`,
    );
  });
}

/** The weights are parameters in `scope`. With `kernels`, the module needs rt. The graph must have an output. */
export function writeModule(graph: Graph, scope: string, kernels: KernelTarget | undefined): WrittenModule {
  const { body, inputNames } = graph;
  const code = new FunctionWriter(scope);
  const inputs = body.parameters.map((_, index) => `%input${index}`);
  body.parameters.forEach((value, index) => writeImport(code, value, inputs[index], inputNames[index]));
  const live = usersOf(graph);
  if (body.nodes.some((node) => live.has(node) && "blocks" in node.operation)) {
    // The compiler frees a value that control flow passes on after its last use there, though the same memory may be needed by
    // another name. It leaves a function with a call alone, whose buffers are then freed by their counts of references.
    writeOpaqueCall(code);
    // Among dispatches, it would make the compiler submit them apart.
    writeOpaqueZero(code);
  }
  const results = new BlockWriter(code, live).write(body, (checks) => writeExports(code, graph, checks), kernels);

  const cudaPrograms = [...code.cudaPrograms.values()];
  const reflection = reflectionOf(graph);
  const parameters = inputs.map((name) => `${name}: ${VIEW}`);
  const resultTypes = results.map(() => VIEW).join(", ");
  const text = `module {
${[...code.declarations, ...cudaPrograms.map(executableOf)].join("\n")}
  util.func public @main$async(${[...parameters, "%wait: !hal.fence", "%signal: !hal.fence"].join(", ")}) -> (${resultTypes})
      attributes {inlining_policy = #util.inline.never, iree.abi.model = "coarse-fences", ${reflection}} {
${code.lines.join("\n")}
    util.return ${results.join(", ")} : ${resultTypes}
  }
  util.func public @main(${parameters.join(", ")}) -> (${resultTypes}) attributes {${reflection}} {
    %wait = util.null : !hal.fence
    %first = arith.constant 0 : index
    %device = hal.devices.get %first : !hal.device
    %signal = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
    %results:${results.length} = util.call @main$async(${[...inputs, "%wait", "%signal"].join(", ")}) : (${[...inputs.map(() => VIEW), "!hal.fence", "!hal.fence"].join(", ")}) -> (${resultTypes})
    %forever = arith.constant -1 : i32
    %status = hal.fence.await until([%signal]) timeout_millis(%forever) flags("None") : i32
    util.status.check_ok %status, "the work failed"
    util.return ${results.map((_, index) => `%results#${index}`).join(", ")} : ${resultTypes}
  }
}
`;
  return { text, weights: [...code.weights.values()], cudaPrograms };
}
