// What one step of a random graph can draw on. It adds a few nodes behind an earlier value.
import { isFloat } from "@rt/graph/internal";
import {
  type Attributes,
  type Data,
  data,
  type DType,
  type GraphBuilder,
  i64,
  type Operand,
  type Random,
} from "../../support/onnx/index.ts";

/** Each graph is called this many times: with small sizes, with ones, perhaps with zeros, and with larger sizes. */
export const CALLS = 4;

/** A dimension's size in each call. */
export type Sizes = readonly number[];

export const fixed = (size: number): Sizes => Array<number>(CALLS).fill(size);
/** A 1 that an input always declares, for where the rank of a result depends on it. */
export const ONE: Sizes = fixed(1);
export const steady = (sizes: Sizes | undefined): number | undefined =>
  sizes?.every((size) => size === sizes[0]) ? sizes[0] : undefined;
export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export interface Facts {
  readonly dtype: DType;
  readonly shape: readonly Sizes[];
  /** Whether every runtime gives it to the bit. Only such values may be compared or rounded. */
  readonly isExact: boolean;
}

export interface Known extends Facts {
  readonly name: string;
}

/** What the steps of one graph share. */
export interface Draft {
  readonly prefix: string;
  readonly hasZeros: boolean;
  readonly values: Known[];
  /** For each call. */
  readonly inputs: Record<string, Data>[];
  readonly outputs: Set<string>;
  readonly listing: string[];
}

/** Gives its result, or undefined where it does not apply to x. */
export type StepKind = (s: Step, x: Known) => string | undefined;

function describe(operand: unknown): string {
  if (typeof operand === "function") return "{...}";
  if (typeof operand !== "object" || operand === null) return String(operand ?? "");
  if (!("elements" in operand)) return JSON.stringify(operand);
  const { dtype, shape, elements } = operand as Data;
  return `${dtype}[${shape}]${elements.length <= 8 ? `(${elements.join(" ")})` : ""}`;
}

export class Step {
  /** Whether all the earlier values that it took are exact. */
  isExact = true;

  constructor(
    readonly g: GraphBuilder,
    readonly random: Random,
    private readonly draft: Draft,
    private readonly isBranch: boolean = false,
  ) {}

  /** Now and then an inner value is an output too, which a fusion must not lose. */
  op(type: string, inputs: readonly Operand[], attributes: Attributes = {}): string {
    const [name] = this.node(type, inputs, 1, attributes);
    if (this.random.chance(0.015) && !this.isBranch) this.draft.outputs.add(name);
    return name;
  }

  node(type: string, inputs: readonly Operand[], count: number, attributes: Attributes = {}): string[] {
    const names = this.g.node(type, inputs, count, attributes);
    const stated = Object.entries(attributes).filter(([, value]) => value !== undefined);
    const operands = [...inputs.map(describe), ...stated.map(([key, value]) => `${key}=${describe(value)}`)];
    this.draft.listing.push(`${this.isBranch ? "  " : ""}${names.join(", ")} = ${type}(${operands.join(", ")})`);
    return names;
  }

  /** With its operands in either order. */
  commuted(type: string, a: Operand, b: Operand): string {
    return this.op(type, this.random.shuffled([a, b]));
  }

  /** The subgraph of an attribute. */
  branch(build: (inner: Step) => string): (graph: GraphBuilder) => void {
    return (graph) => graph.output(build(new Step(graph, this.random, this.draft, true)));
  }

  /** Now and then, the other thing: a pattern then comes close to a known one, but means something else. */
  usually<Choice>(usual: Choice, other: Choice): Choice {
    return this.random.chance(0.05) ? other : usual;
  }

  /** An earlier value, more often a recent one. */
  earlier(fits: (value: Known) => boolean = () => true): Known | undefined {
    const found = this.draft.values.filter(fits);
    const value = this.random.chance(0.7) ? found.at(-1) : this.random.pick(found);
    this.isExact &&= value?.isExact ?? true;
    return value;
  }

  /** A dimension that differs from call to call. */
  dynamic(least: number = 0): Sizes {
    const { random } = this;
    const empty = this.draft.hasZeros && random.chance() ? 0 : random.int(1, 3);
    const sizes = [random.int(2, 5), random.chance(0.6) ? 1 : 2, empty, random.pick([3, 4, 7, 9, 17])];
    return sizes.map((size) => size + least);
  }

  /** A dimension of either kind. */
  dimension(): Sizes {
    return this.random.chance() ? this.dynamic() : fixed(this.random.pick([1, 2, 3, 4, 5, 8, 16]));
  }

  /** `bounds` may depend on the call. Dimensions that are equal in every call mostly have one name. */
  input(dtype: DType, shape: readonly Sizes[], bounds: (call: number) => number[] = () => []): string {
    const { prefix, inputs, listing } = this.draft;
    const name = `${prefix}input${Object.keys(inputs[0]).length}`;
    const declared = shape.map((sizes) =>
      this.random.chance(0.05) && sizes !== ONE ? undefined : (steady(sizes) ?? `${prefix}${sizes.join("/")}`),
    );
    inputs.forEach((given, call) => {
      given[name] = this.random.tensor(
        dtype,
        shape.map((sizes) => sizes[call]),
        ...bounds(call),
      );
    });
    const described = shape.map((sizes, axis) => `${declared[axis] ? "" : "?"}${steady(sizes) ?? sizes.join("/")}`);
    listing.push(`${name}: ${dtype}[${described.join(", ")}]`);
    return this.g.input(name, dtype, declared);
  }

  /** Mostly a constant where its shape allows, and otherwise an input. */
  operand(dtype: DType, shape: readonly Sizes[], low?: number, high?: number): Operand {
    const sizes = shape.map(steady);
    const isConstant = sizes.every((size) => size !== undefined) && this.random.chance(0.85);
    return isConstant ? this.random.tensor(dtype, sizes, low, high) : this.input(dtype, shape, () => [low, high]);
  }

  /** Weights whose products with `depth` ordinary numbers add up to an ordinary number. */
  weights(dtype: DType, shape: readonly Sizes[], depth: Sizes): Operand {
    const bound = isFloat(dtype) ? 2 / Math.sqrt(Math.max(...depth, 1)) : 2;
    return this.operand(dtype, shape, -bound, bound);
  }

  /** A shape that broadcasts to `shape`, in part only at run time. */
  narrower(shape: readonly Sizes[]): Sizes[] {
    const { random } = this;
    const sometimesOne = (sizes: Sizes): Sizes => sizes.map((size) => (random.chance() ? 1 : size));
    return shape
      .slice(random.chance(0.6) ? 0 : random.int(0, shape.length))
      .map((sizes) => random.pick([sizes, sizes, sizes, fixed(1), sometimesOne(sizes)]));
  }

  scalar({ dtype }: Pick<Facts, "dtype">, value: number): Data {
    return data(dtype, value);
  }

  /** An axis counted from either end. */
  spelled(axis: number, rank: number): number {
    return this.random.chance() ? axis : axis - rank;
  }

  /** A size as a vector of one element, in one of the ways that exporters have. */
  sizeOf(value: string, axis: number): string {
    const [start, end] = [i64([axis]), i64([axis + 1])];
    return this.random.pick([
      () => this.op("Unsqueeze", [this.op("Gather", [this.op("Shape", [value]), i64(axis)]), i64([0])]),
      () => this.op("Slice", [this.op("Shape", [value]), start, end]),
      () => this.op("Shape", [value], { start: axis, end: axis + 1 }),
    ])();
  }

  vector(parts: readonly (string | number)[]): Operand {
    if (parts.every((part) => typeof part === "number")) return i64(parts);
    return this.op(
      "Concat",
      parts.map((part) => (typeof part === "number" ? i64([part]) : part)),
      { axis: 0 },
    );
  }

  /** A size for a reshape, or else -1, which has no meaning beside a size of 0. */
  orInferred(size: string): string | number {
    return this.draft.hasZeros || this.random.chance() ? size : -1;
  }

  reshape(value: Operand, parts: readonly (string | number)[]): string {
    // With allowzero, a computed size of 0 stays one.
    return this.op("Reshape", [value, this.vector(parts)], {
      allowzero: this.draft.hasZeros && !parts.includes(0) ? 1 : undefined,
    });
  }

  slice(value: Operand, axis: number, start: string | number, end: string | number, step: number = 1): string {
    return this.op("Slice", [value, this.vector([start]), this.vector([end]), i64([axis]), i64([step])]);
  }
}
