// What rt makes of an ONNX file, without compiling it.
import { RtError } from "@rt/base";
import type { OnnxPort } from "@rt/compiler-bridge";
import type { Explanation } from "@rt/compiler-bridge/internal";
import { type CompileFlags, toCompileOptions } from "../flags/compiling.ts";
import { loadCompilerBridge } from "../lazy.ts";
import { print } from "../terminal.ts";
import { formatTable } from "../text.ts";

function formatPorts(title: string, ports: readonly OnnxPort[]): string {
  const typeOf = ({ elementType, shape }: OnnxPort): string =>
    elementType
      ? `${elementType}${shape ? `[${shape.map((size) => size ?? "?").join(", ")}]` : ", of any shape"}`
      : "not declared as a tensor";
  return `${title}\n${formatTable(
    ports.map((port) => [`  ${port.name}`, typeOf(port)]),
    "ll",
  )}\n`;
}

/** As in `MatMul, Add x2`. */
function formatOperators(operators: readonly string[]): string {
  const countOf = (name: string): number => operators.filter((each) => each === name).length;
  return [...new Set(operators)].map((name) => (countOf(name) > 1 ? `${name} x${countOf(name)}` : name)).join(", ");
}

function formatSteps({ steps, values }: Explanation, showsAll: boolean): string {
  const nodesOf = new Map<number, Map<string, string>>(
    steps.map(({ id, kernel, node, operator }) => [id, new Map(kernel ? [] : [[node, operator]])]),
  );
  for (const { step, nodes } of values) for (const { name, operator } of nodes) nodesOf.get(step)?.set(name, operator);
  const traced = new Set(values.flatMap(({ step, nodes }) => (nodes.length > 0 ? step : [])));
  const rows = new Map<unknown, [count: number, ...cells: string[]]>();
  for (const { id, kernel = "", node, operator } of steps.filter((step) => step.kernel || traced.has(step.id))) {
    const operators = formatOperators([...(nodesOf.get(id)?.values() ?? [])]) || operator;
    const key = showsAll ? id : `${kernel} ${operators}`;
    const row = rows.get(key) ?? [0, kernel || "(the compiler's)", node, operators];
    row[0]++;
    rows.set(key, row);
  }
  const header = ["  steps", "kernel", showsAll ? "node" : "first node", "operators in one step"];
  return `Steps\n${formatTable([header, ...Array.from(rows.values(), (row) => row.map(String))], "rlll")}`;
}

export async function dumpOnnx(path: string, flags: CompileFlags & { readonly all_steps: boolean }): Promise<number> {
  const { describeOnnx, explainOnnx } = loadCompilerBridge();
  const { inputs, outputs } = await describeOnnx(path);
  print(formatPorts("Inputs", inputs) + formatPorts("Outputs", outputs));
  try {
    print(formatSteps(await explainOnnx(path, { ...toCompileOptions(flags), trace: true }), flags.all_steps));
    return 0;
  } catch (error) {
    if (!(error instanceof RtError) || error.code !== "UNIMPLEMENTED") throw error;
    print(`Refused\n  ${error.message}\n`);
    return 1;
  }
}
