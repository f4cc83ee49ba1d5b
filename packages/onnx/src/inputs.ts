// A model's inputs: as its file declares them, and as the caller fixes them.
import * as ops from "@rt/graph/internal";
import type { Dimension, Graph, Value } from "@rt/graph/internal";
import { damaged } from "./file/decode.ts";
import { dtypeOf, elementTypeName, unsupported } from "./file/element-types.ts";
import type { ValueInfoProto } from "./file/messages.ts";
import { checkLimit, LIMITS } from "./limits.ts";

export interface Port {
  readonly name: string;
  /** As ONNX names it, such as `float` or `int64`. What is no tensor has none. */
  readonly elementType?: string;
  /** A dynamic dimension is its name, or null. */
  readonly shape?: readonly (number | string | null)[];
}

export interface Signature {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
}

export interface FixedInput {
  /** null leaves a dimension as the file has it. */
  readonly shape: readonly (number | null)[];
  readonly values?: readonly number[];
}

export interface ImportOptions {
  /** Sizes for the inputs' dynamic dimensions, by name. */
  readonly dimensions?: Readonly<Record<string, number>>;
  readonly inputs?: Readonly<Record<string, FixedInput>>;
  /** Traces each input, and each node's outputs. */
  readonly trace?: boolean;
}

export function describePort({ name = "", type }: ValueInfoProto): Port {
  if (!type?.tensor) return { name };
  // Exporters write -1 or "?" for a dynamic dimension with no name.
  const shape = type.tensor.shape?.dims.map(({ name: label, value = -1 }) =>
    label ? (label === "?" ? null : label) : value >= 0 ? value : null,
  );
  return { name, elementType: elementTypeName(type.tensor.elementType), shape };
}

export function checkOptions(ports: readonly Port[], { dimensions = {}, inputs = {} }: ImportOptions): void {
  const known = new Set(ports.flatMap(({ shape = [] }) => shape.filter((size) => typeof size === "string")));
  const dimension = Object.keys(dimensions).find((name) => !known.has(name));
  const offered =
    known.size > 0 ? `its inputs have ${[...known].sort().join(", ")}` : "its inputs have no named dimension";
  if (dimension !== undefined) throw ops.invalid(`it has no dimension named "${dimension}"; ${offered}`);
  const names = ports.map(({ name }) => name);
  const input = Object.keys(inputs).find((name) => !names.includes(name));
  if (input !== undefined) throw ops.invalid(`it has no input named "${input}"; its inputs are ${names.join(", ")}`);
}

const entryOf = <Item>(record: Readonly<Record<string, Item>>, key: string): Item | undefined =>
  Object.hasOwn(record, key) ? record[key] : undefined;

function dimensionsOf(
  { name, shape: declared }: Port,
  fixed: FixedInput | undefined,
  sizes: Readonly<Record<string, number>>,
): Dimension[] {
  const shape = declared ?? fixed?.shape;
  if (!shape) throw ops.dependsOnCall(`its input "${name}" has no shape`);
  checkLimit(`the rank of its input "${name}"`, shape.length, LIMITS.rank);
  const misfit = (): Error =>
    ops.invalid(
      `its input "${name}" has the shape [${shape.map((size) => size ?? "?").join(", ")}], and cannot take [${fixed?.shape.map((size) => size ?? "?").join(", ")}]`,
    );
  if (fixed && fixed.shape.length !== shape.length) throw misfit();
  return shape.map((own, axis) => {
    if (typeof own === "number" && !Number.isSafeInteger(own))
      throw damaged(`its input "${name}" has a dimension of ${own}`);
    const [size, wanted] = [typeof own === "string" ? (entryOf(sizes, own) ?? own) : own, fixed?.shape[axis]];
    if (typeof size === "number" && (wanted ?? size) !== size) throw misfit();
    return wanted ?? size ?? undefined;
  });
}

export function declareInput(
  graph: Graph,
  input: ValueInfoProto,
  { dimensions = {}, inputs = {} }: ImportOptions,
): Value {
  if (!input.type?.tensor) throw unsupported("an input that is no tensor");
  const port = describePort(input);
  const fixed = entryOf(inputs, port.name);
  const value = graph.input(port.name, dtypeOf(input.type.tensor.elementType), dimensionsOf(port, fixed, dimensions));
  if (!fixed?.values) return value;
  if (ops.size.product(value.shape) !== fixed.values.length)
    throw ops.invalid(`the values of its input "${port.name}" do not fill its shape`);
  const known = ops.constant(graph, value.dtype, value.shape as number[], fixed.values);
  ops.failIf(
    ops.not(ops.equal(value, known)),
    "INVALID_ARGUMENT",
    `the input "${port.name}" must have the values that the model was compiled for`,
  );
  return known;
}
