// Builds ONNX files. A value is its name:
//   const bytes = model((g) => g.output(g.op("Add", [g.input("x", "f32", ["batch", 2]), f32([1, 2])])));
import type { DType } from "./data.ts";
import { type Dimension, encodeTensor, encodeValueInfo, Float, message, type TensorLike } from "./encode.ts";

/** Within a function: the call's attribute `name`, whose AttributeProto.AttributeType is `type`. */
export class Reference {
  constructor(
    readonly name: string,
    readonly type: number,
  ) {}
}

type Single = number | bigint | Float | string;

/** A whole number is an int, so a whole float needs `float(2)`. A function builds a subgraph. */
export type Attribute = Single | readonly Single[] | TensorLike | Build | Reference | undefined;
export type Attributes = Readonly<Record<string, Attribute>>;

/** A tensor becomes an initializer, or in a function a Constant. Undefined leaves an input out. */
export type Operand = string | TensorLike | undefined;

export type Build = (graph: GraphBuilder) => unknown;

export const float = (value: number): Float => new Float(value);

const isFloat = (value: Single): boolean => value instanceof Float || (typeof value === "number" && value % 1 !== 0);
const asFloat = (value: Single): Float => (value instanceof Float ? value : float(Number(value)));

/** `com.microsoft.Gelu` is Gelu of the domain com.microsoft. */
function splitType(type: string): [domain: string, name: string] {
  const dot = type.lastIndexOf(".");
  return [type.slice(0, Math.max(dot, 0)), type.slice(dot + 1)];
}

/** What the graphs and functions of one file share. */
class ModelParts {
  readonly domains: Set<string> = new Set();
  readonly functions: Uint8Array[] = [];
  names = 0;
}

export class GraphBuilder {
  /** Encoded, and open to a test that wants them in another order. */
  readonly nodes: Uint8Array[] = [];
  readonly #inputs: Uint8Array[] = [];
  readonly #outputs: Uint8Array[] = [];
  readonly #initializers: Uint8Array[] = [];
  readonly #sparse: Uint8Array[] = [];

  constructor(
    private readonly parts: ModelParts,
    /** Of the default domain. */
    readonly opset: number,
    private readonly isFunction: boolean = false,
  ) {}

  input(name: string, dtype?: DType | Uint8Array, shape?: readonly Dimension[]): string {
    this.#inputs.push(encodeValueInfo(name, dtype, shape));
    return name;
  }

  /** The type and the shape may be left to inference. */
  output(value: string, dtype?: DType | Uint8Array, shape?: readonly Dimension[]): void {
    this.#outputs.push(encodeValueInfo(value, dtype, shape));
  }

  initializer(tensor: TensorLike, name: string = this.#fresh("constant")): string {
    if (this.isFunction) return this.node("Constant", [], [name], { value: tensor })[0];
    this.#initializers.push(encodeTensor(tensor, name));
    return name;
  }

  sparseInitializer(values: TensorLike, indices: TensorLike, shape: readonly number[]): string {
    const name = this.#fresh("sparse");
    this.#sparse.push(message({ 1: encodeTensor(values, name), 2: encodeTensor(indices), 3: shape }));
    return name;
  }

  /** A node with one output. */
  op(type: string, inputs: readonly Operand[], attributes: Attributes = {}): string {
    return this.node(type, inputs, 1, attributes)[0];
  }

  /** `outputs` is their number, or their names. */
  node(
    type: string,
    inputs: readonly Operand[],
    outputs: number | readonly string[],
    attributes: Attributes = {},
    name?: string,
  ): string[] {
    const [domain, opType] = splitType(type);
    if (domain) this.parts.domains.add(domain);
    const given = inputs.map((input = "") => (typeof input === "string" ? input : this.initializer(input)));
    const names = typeof outputs === "number" ? Array.from({ length: outputs }, () => this.#fresh(opType)) : outputs;
    this.nodes.push(message({ 1: given, 2: names, 3: name, 4: opType, 5: this.#attributes(attributes), 7: domain }));
    return [...names];
  }

  /** Adds a function, such as `local.Double`, to the model. Attributes that have no default are undefined. */
  define(
    type: string,
    inputs: readonly string[],
    body: (graph: GraphBuilder, ...inputs: string[]) => string | readonly string[],
    defaults: Attributes = {},
  ): string {
    const [domain, name] = splitType(type);
    const inner = new GraphBuilder(this.parts, this.opset, true);
    const outputs = body(inner, ...inputs);
    const required = Object.keys(defaults).filter((key) => defaults[key] === undefined);
    const signature = { 1: name, 4: inputs, 5: outputs, 6: required, 10: domain, 11: this.#attributes(defaults) };
    this.parts.functions.push(message({ ...signature, 7: inner.nodes, 9: encodeOpsets(this.parts, this.opset) }));
    return type;
  }

  encode(): Uint8Array {
    const values = { 5: this.#initializers, 11: this.#inputs, 12: this.#outputs, 15: this.#sparse };
    return message({ 1: this.nodes, 2: this.#fresh("graph"), ...values });
  }

  #fresh(kind: string): string {
    return `${kind}_${this.parts.names++}`;
  }

  #attributes(attributes: Attributes): Uint8Array[] {
    return Object.entries(attributes).flatMap(([name, value]) =>
      value === undefined ? [] : message({ 1: name, ...this.#attribute(value) }),
    );
  }

  #attribute(value: NonNullable<Attribute>): Parameters<typeof message>[0] {
    if (value instanceof Reference) return { 20: value.type, 21: value.name };
    if (typeof value === "function") {
      const inner = new GraphBuilder(this.parts, this.opset);
      value(inner);
      return { 20: 5, 6: inner.encode() };
    }
    if (Array.isArray(value)) {
      if (typeof value[0] === "string") return { 20: 8, 9: value };
      return value.some(isFloat) ? { 20: 6, 7: value.map(asFloat) } : { 20: 7, 8: value };
    }
    if (typeof value === "string") return { 20: 3, 4: value };
    if (typeof value === "object" && !(value instanceof Float)) return { 20: 4, 5: encodeTensor(value as TensorLike) };
    return isFloat(value) ? { 20: 1, 2: asFloat(value) } : { 20: 2, 3: value };
  }
}

function encodeOpsets({ domains }: ModelParts, opset: number): Uint8Array[] {
  return [message({ 1: "", 2: opset }), ...[...domains].map((domain) => message({ 1: domain, 2: 1 }))];
}

/** The bytes of an ONNX file. Each other domain that a node names is imported at version 1. */
export function model(build: Build, { opset = 21 }: { readonly opset?: number } = {}): Uint8Array {
  const parts = new ModelParts();
  const graph = new GraphBuilder(parts, opset);
  build(graph);
  return message({ 1: 10, 7: graph.encode(), 8: encodeOpsets(parts, opset), 25: parts.functions });
}
