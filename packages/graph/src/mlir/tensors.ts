// The tensors of a graph's values. None has an axis whose size is the number 1, so most reshapes cost nothing.
import type { CudaProgram } from "@rt/kernels/internal";
import { beforeBroadcast, withoutOnes } from "../build/emit.ts";
import { bytesOf, bytesPerElement, type DType, type Elements, readerOf } from "../dtype.ts";
import { evaluate, hasOneElement } from "../evaluate.ts";
import type { Value } from "../graph.ts";
import { countOf } from "../strided.ts";
import { Code, type Tensor, typeOf } from "./code.ts";
import { elementType, quote } from "./text.ts";

/** Smaller constants stay in the module. */
const MIN_WEIGHT_ELEMENTS = 100;
/** Above this, repeating a value takes less time than loading it. */
const MAX_REPEATED_ELEMENTS = 4096;

/** A constant that goes to the file of weights. */
export interface Weight {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly byteLength: number;
  load(): Elements;
}

export class FunctionWriter extends Code {
  /** Declarations that stand before the function, each once. */
  readonly declarations: Set<string> = new Set();
  readonly cudaPrograms: Map<string, CudaProgram> = new Map();
  readonly weights: Map<Value, Weight> = new Map();
  readonly #weightNames = new Set<string>();

  constructor(readonly scope: string) {
    super();
  }

  /** A value's one element, where the host has it. */
  hostScalar(value: Value): string | undefined {
    const { operation, operands } = value.node;
    if (operation.kind === "reshape" || operation.kind === "broadcast") return this.hostScalar(operands[0]);
    if (!hasOneElement(value.shape)) return undefined;
    if (value.isConstant) return this.constant(value.dtype, readerOf(value.dtype, evaluate(value))(0));
    return operation.kind === "sizes" ? this.sizeAs(value.dtype, this.size(operation.elements[0])) : undefined;
  }

  sizeAs(dtype: DType, index: string): string {
    if (dtype === "i1") return this.once(`arith.cmpi ne, ${index}, ${this.size(0)} : index`);
    return this.once(`arith.index_cast ${index} : index to ${elementType(dtype)}`);
  }

  /** Whether a value is stored, rather than computed by the module. */
  isStored(value: Value): boolean {
    return (
      value.isConstant &&
      (beforeBroadcast(value) === value || countOf(value.shape as number[]) <= MAX_REPEATED_ELEMENTS)
    );
  }

  /** Whether a stored value comes from the file of weights, where the compiler does not see it. */
  isWeight(value: Value): boolean {
    return countOf(value.shape as number[]) >= MIN_WEIGHT_ELEMENTS;
  }

  tensor(value: Value): Tensor {
    const sizes = withoutOnes(value.shape);
    if (sizes.includes(0)) return this.empty(value.dtype, sizes);
    return this.reshape(this.recall<Tensor>(value) ?? this.remember(value, this.#stored(value)), sizes);
  }

  #stored(value: Value): Tensor {
    const { operation, operands } = value.node;
    if (!value.isConstant) throw new Error(`a value of ${operation.kind} is used before it is computed`);
    if (operation.kind === "reshape" && this.isStored(operands[0])) return this.tensor(operands[0]);
    const sizes = withoutOnes(value.shape) as number[];
    // The compiler may pack constant booleans eight to a byte, where a file has a byte for each.
    const stored = { dtype: value.dtype === "i1" ? "i8" : value.dtype, sizes } as const;
    const source = this.isWeight(value)
      ? `util.global.load immutable @${this.#global(value, stored.dtype, sizes)}`
      : `arith.constant dense<"0x${Buffer.from(bytesOf(evaluate(value))).toString("hex")}">`;
    const name = this.define(`${source} : ${typeOf(stored)}`);
    if (value.dtype !== "i1") return { ...stored, name };
    const booleans = { dtype: value.dtype, sizes };
    return { ...booleans, name: this.define(`arith.trunci ${name} : ${typeOf(stored)} to ${typeOf(booleans)}`) };
  }

  #global(value: Value, dtype: DType, shape: readonly number[]): string {
    const symbol = `weight${value.node.id}`;
    if (this.weights.has(value)) return symbol;
    const wanted = value.node.origins[0]?.name.slice(0, 1000) || "constant";
    let name = wanted;
    while (this.#weightNames.has(name)) name += `.${this.weights.size}`;
    this.#weightNames.add(name);
    this.weights.set(value, {
      name,
      dtype,
      shape,
      byteLength: countOf(shape) * bytesPerElement(dtype),
      load: () => evaluate(value),
    });
    const parameter = `#flow.parameter.named<${quote(this.scope)}::${quote(name)}>`;
    this.declarations.add(
      `  util.global private @${symbol} = ${parameter} : ${typeOf({ dtype, sizes: shape })} loc(${quote(name)})`,
    );
    return symbol;
  }
}
