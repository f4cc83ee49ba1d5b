// What a name in a model can stand for. Only a tensor is a value of the graph: the others are made of those.
import type { DType, Size, Value } from "@rt/graph/internal";
import type { NarrowType } from "../file/element-types.ts";

/** A tensor of a type that the graph lacks, such as int4, with its elements in a wider type. */
export class Narrow {
  constructor(
    readonly value: Value,
    readonly type: NarrowType,
  ) {}
}

/** A sequence whose length is known now. */
export class List {
  constructor(
    readonly dtype: DType,
    readonly items: readonly Value[],
  ) {}
}

/** A sequence whose length a call decides. Its items have one rank. */
export class Stack {
  constructor(
    /** The items along the first axis, each padded at its ends. There may be room for more. */
    readonly padded: Value,
    /** A row for each item: a 1, and then its shape. */
    readonly shapes: Value,
    /** For each axis of the items, the size that all are known to have. */
    readonly common: readonly (Size | undefined)[],
  ) {}

  get dtype(): DType {
    return this.padded.dtype;
  }
}

export type Sequence = List | Stack;

export class Optional {
  constructor(
    readonly isPresent: Size,
    /** Undefined where it is never present. */
    readonly value: OnnxValue | undefined,
  ) {}
}

export interface Variant {
  readonly holds: Size;
  readonly value: Value;
}

/** A tensor whose rank a call decides. Exactly one option holds in a call, and the others' elements mean nothing. */
export class Variants {
  constructor(readonly options: readonly Variant[]) {}
}

export type OnnxValue = Value | Narrow | Sequence | Optional | Variants;

export const isSequence = (value: unknown): value is Sequence => value instanceof List || value instanceof Stack;
