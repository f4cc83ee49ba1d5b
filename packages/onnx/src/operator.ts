// What an entry of the table of operators is, and what it sees of a node.
import { type Graph, HUGE_SIZE, invalid, type Size, sizesOf, Value } from "@rt/graph/internal";
import { unsupported } from "./file/element-types.ts";
import type { AttributeProto, GraphProto } from "./file/messages.ts";

/** What a name in a model stands for. */
export type OnnxValue = Value;

export interface Operator {
  /** All that it knows, in any opset. A node with another is refused. */
  readonly attributes?: readonly string[];
  /** Gives the outputs. Those that the node does not want may be left out. */
  build(node: OnnxNode): OnnxValue | readonly (OnnxValue | undefined)[];
}

export type Operators = Readonly<Record<string, Operator>>;

/** `attributes` has their names, with spaces between. */
export function operator(attributes: string, build: Operator["build"]): Operator {
  return { attributes: attributes.split(" ").filter(Boolean), build };
}

/** What only the importer can do for a node. */
export interface Surroundings {
  readTensor(attribute: AttributeProto): Value;
  /** Adds a subgraph's nodes to the current block, and gives its outputs. */
  inline(graph: GraphProto, inputs: readonly OnnxValue[]): OnnxValue[];
}

/** The numbers of AttributeProto.AttributeType. Old files leave the type out. */
const ATTRIBUTE_TYPES = { float: 1, int: 2, string: 3, graph: 5, floats: 6, ints: 7, strings: 8 };

export class OnnxNode {
  constructor(
    readonly graph: Graph,
    /** Of its own domain. */
    readonly opset: number,
    /** An input that is left out is undefined. */
    readonly inputs: readonly (OnnxValue | undefined)[],
    readonly outputNames: readonly string[],
    private readonly attributes: ReadonlyMap<string, AttributeProto>,
    private readonly surroundings: Surroundings,
  ) {}

  optional(index: number): Value | undefined {
    const value = this.inputs[index];
    if (value === undefined || value instanceof Value) return value;
    throw invalid(`its input ${index} must be a tensor`);
  }

  input(index: number): Value {
    const value = this.optional(index);
    if (!value) throw invalid(`its input ${index} is missing`);
    return value;
  }

  /** The first `count` inputs. The default is all, and at least one. */
  tensors(count: number = Math.max(this.inputs.length, 1)): Value[] {
    return Array.from({ length: count }, (_, index) => this.input(index));
  }

  wants(output: number): boolean {
    return Boolean(this.outputNames[output]);
  }

  has(name: string): boolean {
    return this.attributes.has(name);
  }

  int(name: string, otherwise?: number): number {
    return Number(this.long(name, otherwise === undefined ? undefined : BigInt(otherwise)));
  }

  long(name: string, otherwise?: bigint): bigint {
    return this.#read(name, "int", ({ int = 0n }) => int, otherwise);
  }

  flag(name: string, otherwise: boolean = false): boolean {
    return this.int(name, Number(otherwise)) !== 0;
  }

  float(name: string, otherwise?: number): number {
    return this.#read(name, "float", ({ float = 0 }) => float, otherwise);
  }

  string(name: string, otherwise?: string): string {
    return this.#read(name, "string", ({ string = "" }) => string, otherwise);
  }

  /** The default is the first choice. */
  choice<const Choice extends string>(name: string, choices: readonly Choice[]): Choice {
    const chosen = this.string(name, choices[0]) as Choice;
    if (choices.includes(chosen)) return chosen;
    throw unsupported(`${name}=${JSON.stringify(chosen)}`);
  }

  ints(name: string, otherwise?: readonly number[]): number[] {
    return this.#read(name, "ints", ({ ints }) => ints.map(Number), otherwise?.slice());
  }

  longs(name: string): bigint[] {
    return this.#read(name, "ints", ({ ints }) => ints);
  }

  floats(name: string, otherwise?: readonly number[]): number[] {
    return this.#read(name, "floats", ({ floats }) => floats, otherwise?.slice());
  }

  strings(name: string, otherwise?: readonly string[]): string[] {
    return this.#read(name, "strings", ({ strings }) => strings, otherwise?.slice());
  }

  tensor(name: string): Value {
    return this.surroundings.readTensor(this.#attribute(name));
  }

  /** Integers that older opsets have in an attribute, and newer ones in an input. Undefined where there is neither. */
  sizes(index: number, name: string): Size[] | undefined {
    if (this.has(name)) return this.ints(name).map((each) => Math.min(Math.max(each, -HUGE_SIZE), HUGE_SIZE));
    const value = this.optional(index);
    return value && sizesOf(value, `"${name}"`);
  }

  /** Adds the nodes of the subgraph in an attribute, and gives its outputs. */
  call(name: string, inputs: readonly OnnxValue[]): OnnxValue[] {
    const graph = this.#read(name, "graph", (attribute) => attribute.graph);
    if (!graph) throw invalid(`its attribute ${name} holds no graph`);
    return this.surroundings.inline(graph, inputs);
  }

  #attribute(name: string): AttributeProto {
    const attribute = this.attributes.get(name);
    if (!attribute) throw invalid(`its attribute ${name} is missing`);
    return attribute;
  }

  #read<Result>(
    name: string,
    kind: keyof typeof ATTRIBUTE_TYPES,
    read: (attribute: AttributeProto) => Result,
    otherwise?: Result,
  ): Result {
    if (otherwise !== undefined && !this.has(name)) return otherwise;
    const attribute = this.#attribute(name);
    if (attribute.type && attribute.type !== ATTRIBUTE_TYPES[kind])
      throw invalid(`its attribute ${name} must be of the type ${kind}`);
    return read(attribute);
  }
}
