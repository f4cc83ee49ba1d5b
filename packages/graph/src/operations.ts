// The operations of a graph. A result's shape is in its type, so an operation holds only what else it needs.
import type { StatusCode } from "@rt/base";
import type { Cell, Kernel, Launch } from "@rt/kernels/internal";
import type { Elements } from "./dtype.ts";
import type { Block, Value } from "./graph.ts";
import type { ScalarFunction } from "./scalar-functions.ts";
import type { NamedValue } from "./tracing.ts";
import type { Size, SizeSymbol } from "./sizes/formula.ts";

export type Combiner = "add" | "mul" | "max" | "min";

/** A window that slides over the axes between the first (the batch) and the last (the channels). */
export interface Window {
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
  readonly padsBefore: readonly Size[];
  readonly padsAfter: readonly Size[];
}

export interface Failure {
  readonly code: StatusCode;
  readonly message: string;
}

export type Operation =
  /** An input of the function, or a value that a loop carries. */
  | { readonly kind: "parameter" }
  /** Equal `key`s mean equal elements. `load` is called again at each use, so that weights need not stay in memory. */
  | { readonly kind: "constant"; readonly key: string; load(): Elements }
  /** A small tensor of integers or booleans that the host computes. */
  | { readonly kind: "sizes"; readonly elements: readonly Size[] }
  /** Each element is its own index. */
  | { readonly kind: "iota" }
  /**
   * Operands align at their last axes, and each of their sizes is the result's or the number 1. `isStated`
   * marks a cast that the model asks for.
   */
  | { readonly kind: "elementwise"; readonly fn: ScalarFunction; readonly isStated?: true }
  | { readonly kind: "reshape" }
  | { readonly kind: "transpose"; readonly permutation: readonly number[] }
  /** The operand has the result's rank, and each of its sizes is the result's, or comes to 1. */
  | { readonly kind: "broadcast" }
  | { readonly kind: "slice"; readonly starts: readonly Size[]; readonly steps: readonly Size[] }
  /** The first operand, with the second in place of a slice of it. Steps are positive. */
  | { readonly kind: "insert"; readonly starts: readonly Size[]; readonly steps: readonly number[] }
  | { readonly kind: "concat"; readonly axis: number }
  /** Each axis of the first operand follows an axis of the result, or else the next operand, which holds valid indices. */
  | { readonly kind: "gather"; readonly axes: readonly (number | "indexed")[] }
  /** Of a target [rows, width], valid indices [n] and updates [n, width]. With no `fn`, an update replaces its row. */
  | { readonly kind: "scatter"; readonly fn?: Combiner }
  /** The axes stay, with size 1. */
  | { readonly kind: "reduce"; readonly fn: Combiner; readonly axes: readonly number[] }
  /** An inclusive running total. */
  | { readonly kind: "scan"; readonly fn: Combiner; readonly axis: number }
  /**
   * Of [..., m, k] and [..., k, n], whose leading axes align as those of "elementwise" do. With `mayRound` and quantized
   * weights, the first may be rounded to 8 bits in their blocks.
   */
  | { readonly kind: "matmul"; readonly mayRound?: true }
  /** Of an input [batch, ...space, channels] and weights [...window, channels / groups, filters]. */
  | { readonly kind: "conv"; readonly window: Window; readonly groups: number }
  /** Of an input [batch, ...space, channels] and weights [...window, channels, filters / groups]. */
  | { readonly kind: "convTranspose"; readonly window: Window; readonly groups: number }
  /** The last window may overhang the padding. `countsPads` says whether an average divides by padding too. */
  | {
      readonly kind: "pool";
      readonly fn: "max" | "add" | "average";
      readonly sizes: readonly number[];
      readonly window: Window;
      readonly countsPads: boolean;
    }
  /**
   * The steps of a recurrent layer. The operands and the result are those of the kernel `recurrent`, with x as
   * [steps, batch, directions, gates * hidden], the weights as [directions, gates * hidden, hidden], and lengths or none.
   */
  | {
      readonly kind: "recurrent";
      readonly cell: keyof typeof Cell;
      readonly isReversed: boolean;
      /** Builds the same of other operations. */
      spellOut(operands: readonly Value[]): Value;
    }
  /** Waits for a tensor of integers, and defines a symbol for each element. */
  | { readonly kind: "read"; readonly symbols: readonly SizeSymbol[] }
  /** Defines a symbol as the number of ticks that the module has run before, in all its calls. */
  | { readonly kind: "tick"; readonly symbol: SizeSymbol }
  /** Fails the call where `condition` is 0, before any work that could depend on it. */
  | { readonly kind: "check"; readonly condition: Size; readonly failure: Failure }
  /** Fails the call, by the end of its block, where the operand is true. */
  | { readonly kind: "failIf"; readonly failure: Failure }
  /** Shows the operand to whoever traces the call. It goes where fusion leaves that value uncomputed. */
  | { readonly kind: "trace"; readonly named: NamedValue }
  | { readonly kind: "if"; readonly condition: Size; readonly blocks: readonly [Block, Block] }
  /** Runs its block while `counter` is below `limit` and the block's `goesOn` is not 0. */
  | { readonly kind: "loop"; readonly limit: Size; readonly counter: SizeSymbol; readonly blocks: readonly [Block] }
  /** One of rt's own kernels. `work` decides the number of workgroups. An operand for its result is changed in place. */
  | {
      readonly kind: "kernel";
      readonly kernel: Kernel;
      readonly scalars: readonly Size[];
      readonly work: Size;
      /** On an NVIDIA GPU, these take the place of `work`. */
      readonly launches?: readonly Launch<Size>[];
    };

export type OperationOf<Kind extends Operation["kind"]> = Extract<Operation, { kind: Kind }>;
