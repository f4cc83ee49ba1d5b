// The lines of one function, and the names of what they have computed so far.
import type { DType, Scalar } from "../dtype.ts";
import type { Value } from "../graph.ts";
import { type Atom, type Size, type SizeCall, type SizeSymbol, type Term } from "../sizes/formula.ts";
import { elementType, literal, tensorType } from "./text.ts";

/** A tensor in MLIR. A size that is no number is dynamic in its type. */
export interface Tensor {
  readonly name: string;
  readonly dtype: DType;
  readonly sizes: readonly Size[];
}

export const typeOf = ({ dtype, sizes }: Omit<Tensor, "name">): string => tensorType(elementType(dtype), sizes);

export class Code {
  readonly lines: string[] = [];
  /** The names of the tensors that the compiler may read from a slice in place, even through steps that it fuses. */
  readonly views: Set<string> = new Set();
  /** What each new operation ends with. */
  location: string = "loc(unknown)";
  /** The newest epoch among the symbols that are bound. */
  epoch: number = 0;
  /** One for each open region, since a name is valid only within its own. */
  readonly #scopes: Map<string | Value, unknown>[] = [new Map()];
  #names = 0;

  name(): string {
    return `%v${this.#names++}`;
  }

  /** A line that is no whole operation. */
  line(text: string): void {
    this.lines.push(`${"  ".repeat(this.#scopes.length + 1)}${text}`);
  }

  statement(text: string): void {
    this.line(`${text} ${this.location}`);
  }

  /** Writes an operation with one result, and gives the result's name. */
  define(text: string): string {
    const name = this.name();
    this.statement(`${name} = ${text}`);
    return name;
  }

  region(write: () => void): void {
    const { location, epoch } = this;
    this.#scopes.push(new Map());
    write();
    this.#scopes.pop();
    Object.assign(this, { location, epoch });
  }

  recall<Result>(key: string | Value): Result | undefined {
    return this.#scopes.findLast((scope) => scope.has(key))?.get(key) as Result | undefined;
  }

  remember<Result>(key: string | Value, result: Result): Result {
    this.#scopes[this.#scopes.length - 1].set(key, result);
    return result;
  }

  /** As `define`, for an operation with no effect. */
  once(text: string): string {
    return this.recall<string>(text) ?? this.remember(text, this.define(text));
  }

  constant(dtype: DType, value: Scalar): string {
    return this.once(`arith.constant ${literal(dtype, value)}`);
  }

  bind(symbol: SizeSymbol, name: string): void {
    this.remember(symbol.key, name);
    this.epoch = Math.max(this.epoch, symbol.epoch);
  }

  /** A size as an `index`. */
  size(size: Size): string {
    if (typeof size === "number") return this.once(`arith.constant ${size} : index`);
    return (
      this.recall<string>(size.key) ??
      this.remember(
        size.key,
        this.#fold(
          "addi",
          size.terms.map((term) => this.#term(term)),
        ),
      )
    );
  }

  /** Whether a size is not 0, as an `i1`. */
  isTrue(size: Size): string {
    return this.#compare("ne", size, 0);
  }

  /** The sizes that are dynamic. */
  dynamicSizes(sizes: readonly Size[]): string {
    return sizes.flatMap((each) => (typeof each === "number" ? [] : [this.size(each)])).join(", ");
  }

  /** As in `tensor<?x4xf32>{%n}`. */
  shapedType(tensor: Omit<Tensor, "name">): string {
    const sizes = this.dynamicSizes(tensor.sizes);
    return sizes ? `${typeOf(tensor)}{${sizes}}` : typeOf(tensor);
  }

  /** As in `[0, %n]`. */
  mixedList(sizes: readonly Size[]): string {
    return `[${sizes.map((each) => (typeof each === "number" ? each : this.size(each))).join(", ")}]`;
  }

  empty(dtype: DType, sizes: readonly Size[]): Tensor {
    return {
      name: this.define(`tensor.empty(${this.dynamicSizes(sizes)}) : ${typeOf({ dtype, sizes })}`),
      dtype,
      sizes,
    };
  }

  filled(dtype: DType, sizes: readonly Size[], scalar: string): Tensor {
    const empty = this.empty(dtype, sizes);
    const text = `linalg.fill ins(${scalar} : ${elementType(dtype)}) outs(${empty.name} : ${typeOf(empty)}) -> ${typeOf(empty)}`;
    return { ...empty, name: this.define(text) };
  }

  reshape(tensor: Tensor, sizes: readonly Size[]): Tensor {
    const [from, to] = [this.shapedType(tensor), this.shapedType({ dtype: tensor.dtype, sizes })];
    const name = from === to ? tensor.name : this.once(`flow.tensor.reshape ${tensor.name} : ${from} -> ${to}`);
    if (this.views.has(tensor.name)) this.views.add(name);
    return { dtype: tensor.dtype, sizes, name };
  }

  /**
   * The same elements, for `tensor.extract` in a loop nest. The compiler's vectorized look-ups ignore the strides of a slice,
   * and read the wrong elements. Nothing fuses across a clone, which it later drops.
   */
  dense(tensor: Tensor): Tensor {
    return this.views.has(tensor.name) ? this.copy(tensor) : tensor;
  }

  copy(tensor: Tensor): Tensor {
    return { ...tensor, name: this.once(`flow.tensor.clone ${tensor.name} : ${this.shapedType(tensor)}`) };
  }

  #fold(operation: string, names: readonly string[]): string {
    return names.reduce((a, b) => this.once(`arith.${operation} ${a}, ${b} : index`));
  }

  #term({ coefficient, atoms }: Term): string {
    const factors = atoms.map((atom) => this.#atom(atom));
    return this.#fold("muli", coefficient === 1 && atoms.length > 0 ? factors : [...factors, this.size(coefficient)]);
  }

  #atom(atom: Atom): string {
    const known = this.recall<string>(atom.key);
    if (known) return known;
    if (atom.kind === "symbol") throw new Error(`${atom.label} is used before it is known`);
    return this.remember(atom.key, this.#call(atom));
  }

  #compare(predicate: string, a: Size, b: Size): string {
    return this.once(`arith.cmpi ${predicate}, ${this.size(a)}, ${this.size(b)} : index`);
  }

  #select(condition: string, a: string, b: string): string {
    return this.once(`arith.select ${condition}, ${a}, ${b} : index`);
  }

  #call({ kind, operands }: SizeCall): string {
    const names = operands.map((operand) => this.size(operand));
    const [a, b] = operands;
    switch (kind) {
      case "opaque":
        return names[0];
      case "min":
      case "max":
        return this.#fold(`${kind}si`, names);
      case "isZero":
      case "isNegative":
        return this.#select(this.#compare(kind === "isZero" ? "eq" : "slt", a, 0), this.size(1), this.size(0));
      case "select":
        return this.#select(this.isTrue(a), names[1], names[2]);
      case "broadcast":
        return operands.reduce<string>(
          (sofar, each, index) => this.#select(this.#compare("eq", each, 1), sofar, names[index]),
          this.size(1),
        );
      case "div": {
        const divisor = typeof b === "number" ? names[1] : this.#fold("maxsi", [names[1], this.size(1)]);
        if (typeof a !== "number" && a.min >= 0) return this.#fold("divsi", [names[0], divisor]);
        const lowered = this.#fold("subi", [this.#fold("addi", [names[0], this.size(1)]), divisor]);
        return this.#fold("divsi", [this.#select(this.#compare("slt", a, 0), lowered, names[0]), divisor]);
      }
    }
  }
}
