import type { DType } from "./dtype.ts";
import type { Operation } from "./operations.ts";
import { Facts } from "./sizes/facts.ts";
import { fromAtom, type Size, type SizeSymbol } from "./sizes/formula.ts";

export interface TensorType {
  readonly dtype: DType;
  readonly shape: readonly Size[];
}

/** The part of the model that an operation came from. */
export interface Origin {
  /** For profiles and backtraces, as in `/encoder/MatMul`. */
  readonly name: string;
  /** For messages, as in `node "/encoder/MatMul" (MatMul)`. */
  readonly label: string;
  /** As in `MatMul`. */
  readonly operator?: string;
}

export class Node {
  readonly results: readonly Value[];

  constructor(
    readonly graph: Graph,
    readonly id: number,
    readonly operation: Operation,
    readonly operands: readonly Value[],
    types: readonly TensorType[],
    readonly origins: readonly Origin[],
    /** Whether its result can be computed now. */
    readonly isConstant: boolean,
  ) {
    this.results = types.map((type, index) => new Value(this, index, type));
  }
}

/** A tensor in a graph. */
export class Value {
  readonly dtype: DType;
  readonly rank: number;
  /** As it was when the value was made. The symbols that a node defines stand here. */
  readonly declaredShape: readonly Size[];

  constructor(
    readonly node: Node,
    readonly index: number,
    { dtype, shape }: TensorType,
  ) {
    this.dtype = dtype;
    this.rank = shape.length;
    this.declaredShape = shape;
  }

  get graph(): Graph {
    return this.node.graph;
  }

  /** In the simplest form that the checks so far allow. */
  get shape(): Size[] {
    return this.declaredShape.map((size) => this.graph.resolve(size));
  }

  get isConstant(): boolean {
    return this.node.isConstant;
  }
}

/** The body of the function, of a branch or of a loop. It may use the values of the blocks around it. */
export class Block {
  readonly facts: Facts;
  parameters: Value[] = [];
  /** Each comes after its operands. */
  nodes: Node[] = [];
  results: Value[] = [];
  /** Of a loop's body: 0 ends the loop. */
  goesOn: Size = 1;
  /** Its nodes by what they compute, so that nothing is computed twice. */
  readonly known: Map<string, Node> = new Map();

  constructor(readonly parent: Block | undefined) {
    this.facts = new Facts(parent?.facts);
  }
}

/** A dimension of an input: a number, a name, or neither. */
export type Dimension = number | string | undefined;

/** A function of tensors with symbolic sizes. The functions of this package add to its current block. */
export class Graph {
  readonly body: Block = new Block(undefined);
  readonly inputNames: string[] = [];
  readonly outputNames: string[] = [];
  /** The results that go to the buffer of an input, rather than to the caller: that input's index, by their own. */
  readonly overwrites: Map<number, number> = new Map();
  block: Block = this.body;
  /** What new nodes are said to come from. */
  origins: readonly Origin[] = [];
  #lastId = 0;

  input(name: string, dtype: DType, dimensions: readonly Dimension[]): Value {
    const shape = dimensions.map((dimension, axis) => {
      if (typeof dimension === "number") return dimension;
      const label = `dimension ${axis} of input ${JSON.stringify(name)}`;
      return fromAtom({ ...this.symbol(label), name: dimension, epoch: 0 });
    });
    this.inputNames.push(name);
    return this.parameter({ dtype, shape });
  }

  output(name: string, value: Value): void {
    this.outputNames.push(name);
    this.body.results.push(value);
  }

  /** Leaves `value`, which has its type, in the caller's buffer of `input`. */
  overwrite(input: Value, value: Value): void {
    const index = this.body.parameters.indexOf(input);
    this.overwrites.set(this.body.results.length, index);
    this.output(this.inputNames[index], value);
  }

  parameter(type: TensorType): Value {
    const [value] = new Node(this, this.nextId(), { kind: "parameter" }, [], [type], this.origins, false).results;
    this.block.parameters.push(value);
    return value;
  }

  /** A size that is known only from here on. */
  symbol(label: string, min: number = 0, max: number = Infinity): SizeSymbol {
    const id = this.nextId();
    return { kind: "symbol", key: `s${String(id).padStart(9, "0")}`, label, min, max, epoch: id };
  }

  resolve(size: Size): Size {
    return this.block.facts.resolve(size);
  }

  within<Result>(block: Block, build: () => Result): Result {
    const [outer, origins] = [this.block, this.origins];
    this.block = block;
    try {
      return build();
    } finally {
      [this.block, this.origins] = [outer, origins];
    }
  }

  nextId(): number {
    return ++this.#lastId;
  }
}
