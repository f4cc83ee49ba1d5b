import type { ScalarType } from "../format/signature.ts";

/**
 * What follows an opcode. Each kind fixes how it is decoded, verified and shown, and what `emit` gets for it.
 *
 * | Kind                  | In the bytecode                                  | `emit` gets               |
 * | --------------------- | ------------------------------------------------ | ------------------------- |
 * | i32, i64, f32, f64    | a scalar register                                | a `Scalar`                |
 * | ref                   | a ref register, released afterwards if it moves  | its variable              |
 * | object                | a ref register that never moves                  | its variable              |
 * | type                  | an index into the module's types                 | code for the type's name  |
 * | global4, global8      | the byte offset of a global of that size         | the number                |
 * | refGlobal, rodata     | an ordinal                                       | the number                |
 * | callee, import        | a function's ordinal, the top bit set on imports | the number                |
 * | word                  | 32 bits of a constant                            | the number                |
 * | text                  | a 16-bit length and UTF-8                        | code for the string       |
 * | branch                | a block's offset, and pairs of registers to copy | a `Branch`                |
 * | resume                | a block's offset                                 | a `Branch`                |
 * | cases                 | a 16-bit count of branches                       | `Branch[]`                |
 * | segments              | a list: the tuples in each variadic group        | the numbers               |
 * | arguments, results    | a list of registers, typed by the callee         | the encoded registers     |
 * | returned              | a list of registers, typed by this function      | the encoded registers     |
 * | choices               | a list of registers of the result's type         | `Scalar[]` or variables   |
 * | discarded, observed   | a list of ref registers; of any registers        | the encoded registers     |
 */
export type FieldKind =
  | ScalarType
  | "ref"
  | "object"
  | "type"
  | "global4"
  | "global8"
  | "refGlobal"
  | "rodata"
  | "callee"
  | "import"
  | "word"
  | "text"
  | "branch"
  | "resume"
  | "cases"
  | "segments"
  | "arguments"
  | "results"
  | "returned"
  | "choices"
  | "discarded"
  | "observed";

export const REF_BIT = 0x8000;
/** Set on a ref register whose value the instruction takes over. */
export const MOVE_BIT = 0x4000;
export const REF_INDEX_MASK = 0x3fff;
export const IMPORT_BIT = 0x80000000;

export function isMoved(register: number): boolean {
  return register >= (REF_BIT | MOVE_BIT);
}

export interface Branch {
  readonly target: number;
  /** Source and destination by turns, copied in this order. A 64-bit value is two pairs. */
  readonly copies: readonly number[];
}

/** Code that reads a scalar register. As a string it is the value, and for an i64 the two arguments `low,high`. */
export interface Scalar {
  /** The bits, as 32-bit integers. `high` is for 64-bit types alone. */
  readonly low: string;
  readonly high: string;
  toString(): string;
}

/**
 * What goes in an instruction's result register.
 * - A string is code for the value. For a ref that is a borrowed one, unless the operation `creates`. For an i64 it is a
 *   call that leaves the halves in `words`.
 * - An array is the bits, as code or constants. Code for the high half can read the new low half as `x`.
 */
export type Computed = string | readonly (string | number)[];

/** What an operation can ask of the translator. */
export interface Emitter {
  statement(code: string): void;
  /** Code for the DataView of scalar globals, and for the array of the others. */
  globalBytes(): string;
  globalRefs(): string;
  rodata(ordinal: number): string;
  isResolved(callee: number): boolean;
  /** Code that takes a branch. */
  jump(branch: Branch): string;
  call(callee: number, segments: readonly number[], args: readonly number[], results: readonly number[]): void;
  leave(returned: readonly number[]): void;
  /** Lets the event loop turn, in a call that does not block. */
  pause(): void;
  discard(register: number): void;
}

export interface Traits {
  /** The first bytecode version that has it. */
  readonly since?: number;
  /** It is the last instruction of its block. */
  readonly ends?: boolean;
  /** It can throw, so its offset is noted for the backtrace. */
  readonly fails?: boolean;
  /** It can take any time, so a loop that holds it checks the clock on each turn. */
  readonly slow?: boolean;
  /** Its result is a new reference. */
  readonly creates?: boolean;
  readonly writesGlobal?: boolean;
  readonly pauses?: boolean;
  /** How a disassembly shows the fields, where not simply with commas. `$0` is the first. */
  readonly syntax?: string;
}

export interface Operation extends Traits {
  /** The opcode, after its prefix byte where it has one: 0xe00a. */
  readonly code: number;
  readonly name: string;
  readonly fields: readonly FieldKind[];
  /** The type of the register that follows the fields, where there is one. */
  readonly result: ScalarType | "ref" | undefined;
  readonly emit: (out: Emitter, ...operands: never[]) => Computed | void;
}

/** `layout` lists the fields, and then the result after a ">": `i64 i32 > i64`. */
export function operation(
  code: number,
  name: string,
  layout: string,
  traits: Traits,
  emit: Operation["emit"],
): Operation {
  const [fields, result] = layout.split(/ ?> /);
  // Every operation has every property, so that the decoder sees one shape.
  return {
    code,
    name,
    fields: fields === "" ? [] : (fields.split(" ") as FieldKind[]),
    result: result as Operation["result"],
    emit,
    since: traits.since ?? 0,
    ends: traits.ends ?? false,
    fails: traits.fails ?? false,
    slow: traits.slow ?? false,
    creates: traits.creates ?? false,
    writesGlobal: traits.writesGlobal ?? false,
    pauses: traits.pauses ?? false,
    syntax: traits.syntax,
  };
}

export type Formula = (...operands: Scalar[]) => Computed;

/** An operation whose result depends on its registers alone. */
export function formula(code: number, name: string, layout: string, compute: Formula, traits: Traits = {}): Operation {
  return operation(code, name, layout, traits, (_, ...operands: Scalar[]) => compute(...operands));
}
