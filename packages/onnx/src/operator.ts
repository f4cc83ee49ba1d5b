// What an entry of the table of operators is, and what it sees of a node.
import {
  checkEqual,
  dependsOnCall,
  type DType,
  type Graph,
  HUGE_SIZE,
  invalid,
  type Size,
  sizesOf,
  Value,
} from "@rt/graph/internal";
import { dtypeOf, unsupported } from "./file/element-types.ts";
import type { AttributeProto, GraphProto } from "./file/messages.ts";
import { withOneRank } from "./values/flow.ts";
import { Narrow, type OnnxValue, Variants } from "./values/kinds.ts";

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
  readTensor(attribute: AttributeProto): Value | Narrow;
  /** The shape that the file declares for a value, with undefined for each size that is no number. */
  declaredShape(name: string): readonly (number | undefined)[] | undefined;
  /** Adds a subgraph's nodes to the current block, and gives its outputs. */
  inline(graph: GraphProto, inputs: readonly OnnxValue[]): OnnxValue[];
}

export function tensorIn(value: OnnxValue | undefined, what: string): Value {
  if (value instanceof Value) return value;
  if (value instanceof Narrow) return value.value;
  if (value instanceof Variants) return withOneRank(value, undefined, what);
  throw invalid(`${what} must be a tensor`);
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
    private readonly inputNames: readonly string[],
    readonly outputNames: readonly string[],
    private readonly attributes: ReadonlyMap<string, AttributeProto>,
    private readonly surroundings: Surroundings,
  ) {}

  /** An input of any kind. */
  value(index: number): OnnxValue {
    const value = this.inputs[index];
    if (!value) throw invalid(`its input ${index} is missing`);
    return value;
  }

  input(index: number): Value {
    return tensorIn(this.value(index), `its input ${index}`);
  }

  optional(index: number): Value | undefined {
    return this.inputs[index] && this.input(index);
  }

  /** The first `count` inputs. The default is all, and at least one. */
  tensors(count: number = Math.max(this.inputs.length, 1)): Value[] {
    return Array.from({ length: count }, (_, index) => this.input(index));
  }

  wants(output: number): boolean {
    return Boolean(this.outputNames[output]);
  }

  /** What the file says of the first output. It may be stale, so whatever rests on it must be checked. */
  get declaredRank(): number | undefined {
    return this.surroundings.declaredShape(this.outputNames[0])?.length;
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

  tensor(name: string): Value | Narrow {
    return this.surroundings.readTensor(this.#attribute(name));
  }

  /** The integers in an input. Where a call decides their number, it must be the declared one, or else `likely`. */
  list(index: number, what: string, likely?: number): Size[] {
    const value = this.input(index);
    if (value.rank === 1 && typeof value.shape[0] !== "number") {
      const length = this.surroundings.declaredShape(this.inputNames[index])?.[0] ?? likely;
      if (length === undefined) throw dependsOnCall(`each call decides the length of ${what}`);
      checkEqual(this.graph, value.shape[0], length, `the length of ${what} and the one that the file declares`);
    }
    return sizesOf(value, what);
  }

  /** Integers that older opsets have in an attribute, and newer ones in an input. Undefined where there is neither. */
  sizes(index: number, name: string, likely?: number): Size[] | undefined {
    if (this.has(name)) return this.ints(name).map((each) => Math.min(Math.max(each, -HUGE_SIZE), HUGE_SIZE));
    return this.inputs[index] && this.list(index, `"${name}"`, likely);
  }

  /** Adds the nodes of the subgraph in an attribute, and gives its outputs. */
  call(name: string, inputs: readonly OnnxValue[]): OnnxValue[] {
    return this.surroundings.inline(this.#subgraph(name), inputs);
  }

  /** The element types that a subgraph declares for its outputs. */
  bodyTypes(name: string): DType[] {
    return this.#subgraph(name).outputs.map(({ type }) => dtypeOf(type?.tensor?.elementType));
  }

  #subgraph(name: string): GraphProto {
    const graph = this.#read(name, "graph", (attribute) => attribute.graph);
    if (!graph) throw invalid(`its attribute ${name} holds no graph`);
    return graph;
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
