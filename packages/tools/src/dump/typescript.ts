import { findElementType, isInteger } from "@rt/hal/internal";
import { describeFunction, type FunctionDescription, type ValueDescription as Port } from "@rt/runtime";
import type { Module } from "@rt/vm";

/** An install from git has all the packages in one, which is called `rt`. */
const RUNTIME_PACKAGE = import.meta.dirname.includes("/dist/bundle/node_modules/") ? "rt" : "@rt/runtime";

type Direction = "argument" | "result";

const RESERVED = new Set(
  (
    "arguments await break case catch class const continue debugger default delete do else enum eval export extends " +
    "false finally for function if implements import in instanceof interface let new null package private protected " +
    "public return static super switch this throw true try typeof var void while with yield"
  ).split(" "),
);

const isIdentifier = (name: string): boolean => /^[A-Za-z_$][\w$]*$/.test(name) && !RESERVED.has(name);
const propertyKey = (name: string): string => (isIdentifier(name) ? name : JSON.stringify(name));

function tensorType(element: string, direction: Direction): string {
  const type = findElementType(element);
  if (!type) return "Tensor";
  // A function takes integers of its width whatever their signedness.
  const takesAnySign = direction === "argument" && isInteger(type) && type.kind !== "boolean";
  const names = takesAnySign ? ["i", "si", "ui"].map((prefix) => prefix + type.bits) : [element];
  return `Tensor<${names.map((name) => `"${name}"`).join(" | ")}>`;
}

function typeOf({ kind, type, dtype }: Port, direction: Direction): string {
  if (kind === "i64") return direction === "result" ? "bigint" : "number | bigint";
  if (kind !== "reference") return direction === "argument" && type === "i1" ? "number | boolean" : "number";
  if (type?.startsWith("tensor<")) return tensorType(dtype ?? "", direction);
  // With no declaration, a result is taken for a tensor, as it is for a model that has no types at all.
  return type === "!hal.buffer_view" || (!type && direction === "result")
    ? "Tensor"
    : "Exclude<Value, number | bigint>";
}

function namedProperty(ports: readonly Port[], direction: Direction): string | undefined {
  const names = new Set(ports.map(({ name }) => name));
  if (ports.length === 0 || names.has(undefined) || names.size < ports.length) return undefined;
  const fields = ports.map((port) => `${propertyKey(port.name ?? "")}: ${typeOf(port, direction)}`);
  return `readonly named: { ${fields.join("; ")} }`;
}

function parameterList(ports: readonly Port[]): string {
  const labels = ports.map(({ name = "" }, index) => (isIdentifier(name) ? name : `argument${index}`));
  const unique = new Set(labels).size === labels.length;
  return ports
    .map((port, index) => `${unique ? labels[index] : `argument${index}`}: ${typeOf(port, "argument")}`)
    .join(", ");
}

function resultType(ports: readonly Port[]): string {
  const types = ports.map((port) => typeOf(port, "result"));
  if (types.length <= 1) return types[0] ?? "undefined";
  const named = namedProperty(ports, "result");
  return `Results<[${types.join(", ")}]>${named ? ` & { ${named} }` : ""}`;
}

function declareFunction({ name, attributes, inputs, outputs }: FunctionDescription): string[] {
  const declaration = attributes["iree.abi.declaration"];
  const named = namedProperty(inputs, "argument");
  return [
    ...(declaration ? [`  /** \`${declaration.replace(/\s+/g, " ").replaceAll("*/", "* /")}\` */`] : []),
    `  ${propertyKey(name)}: {`,
    `    (${parameterList(inputs)}): ${resultType(outputs)};`,
    ...(named ? [`    ${named};`] : []),
    "  };",
  ];
}

/** The text of a TypeScript file whose `Functions` goes to `load<Functions>(...)`. */
export function generateTypeScript(module: Module): string {
  const members = module.exports
    .filter(({ name }) => name !== "__init" && name !== "__deinit")
    .flatMap((info) => declareFunction(describeFunction(info)));
  const code = members.filter((line) => !line.startsWith("  /**")).join("\n");
  const imports = ["Results", "Tensor", "Value"].filter((name) => new RegExp(`\\b${name}\\b`).test(code));
  const lines = [
    '// Written by "rt dump --typescript". Use it as in: await load<Functions>("model.vmfb")',
    ...(imports.length > 0 ? [`import type { ${imports.join(", ")} } from "${RUNTIME_PACKAGE}";`] : []),
    "",
    "export interface Functions {",
    ...members,
    "}",
  ];
  return `${lines.join("\n")}\n`;
}
