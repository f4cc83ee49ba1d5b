// Compares random graphs with onnxruntime, and finds the smallest part that differs.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { CompileOptions } from "@rt/compiler-bridge";
import { writeProgram } from "@rt/graph/internal";
import { importModel } from "@rt/onnx/internal";
import { differenceOf, openInRt } from "../../support/onnx/index.ts";
import { expectedOf, modelOf, type RandomGraph } from "./graph.ts";
import { CALLS, range } from "./step.ts";

/** onnxruntime keeps f16 in f32 from one node to the next, and rt rounds it. */
const toleranceOf = ({ steps }: RandomGraph): number =>
  steps.some(({ facts }) => facts.dtype === "f16") ? 6e-2 : 5e-4;

/** What is wrong with rt on the model of these graphs, and in which graph if that shows. */
async function faultOf(graphs: readonly RandomGraph[], options: CompileOptions) {
  const { bytes, drawn } = modelOf(graphs);
  const inputs = range(CALLS).map((call) => Object.assign({}, ...drawn.map((each) => each.inputs[call])));
  const expected = await expectedOf(bytes, inputs);
  let stage = "compiling";
  try {
    using runner = await openInRt(bytes, options);
    for (const call of range(CALLS)) {
      stage = `call ${call}`;
      const actual = await runner.run(inputs[call]);
      for (const [index, graph] of graphs.entries()) {
        for (const name of drawn[index].outputs) {
          const difference = differenceOf(actual[name], expected[call][name], toleranceOf(graph));
          if (difference) return { graph, problem: `${stage}: ${name}: ${difference}` };
        }
      }
    }
    return undefined;
  } catch (error) {
    return { problem: `${stage}: ${error.message.slice(0, 700)}` };
  }
}

async function report(graph: RandomGraph, problem: string, options: CompileOptions): Promise<string> {
  const shorter = { ...graph, steps: graph.steps.slice(0, -1) };
  const fault = shorter.steps.length > 1 && (await faultOf([shorter], options));
  if (fault) return report(shorter, fault.problem, options);
  const title = `The graph of seed ${graph.seed}, with ${JSON.stringify(options)}, up to its step ${graph.steps.at(-1).kind}:`;
  return [title, ...modelOf([graph]).drawn[0].listing.map((line) => `  ${line}`), problem].join("\n");
}

async function faultsOf(graphs: readonly RandomGraph[], options: CompileOptions): Promise<string[]> {
  const fault = graphs.length > 0 && (await faultOf(graphs, options));
  if (!fault) return [];
  if (graphs.length === 1) return [await report(graphs[0], fault.problem, options)];
  const suspects = fault.graph ? [fault.graph] : graphs.slice(0, graphs.length >> 1);
  const others = graphs.filter((graph) => !suspects.includes(graph));
  const faults = [...(await faultsOf(suspects, options)), ...(await faultsOf(others, options))];
  const seeds = graphs.map(({ seed }) => seed).join(", ");
  return faults.length > 0
    ? faults
    : [`Only together, the graphs of seeds ${seeds}, with ${JSON.stringify(options)}:\n${fault.problem}`];
}

function usesKernels(graph: RandomGraph): boolean {
  const folder = mkdtempSync(join(tmpdir(), "rt-random-"));
  const [mlirPath, weightsPath] = ["model.mlir", "model.irpa"].map((name) => join(folder, name));
  try {
    writeProgram(importModel(modelOf([graph]).bytes).graph, { mlirPath, weightsPath, scope: "model", kernels: true });
    return readFileSync(mlirPath, "utf8").includes("flow.dispatch");
  } catch {
    // The comparison reports it.
    return false;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** A report for each graph that rt gets wrong or fails on. Those that use rt's kernels are also compiled without. */
export async function checkGraphs(graphs: readonly RandomGraph[]): Promise<string[]> {
  return [...(await faultsOf(graphs, {})), ...(await faultsOf(graphs.filter(usesKernels), { kernels: false }))];
}
