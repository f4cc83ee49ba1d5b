import type { VmObject } from "./ref.ts";

/** A signed 64-bit integer: a number wherever it is a safe integer, and a bigint only beyond. */
export type I64 = number | bigint;

/** i32, f32 and f64 are numbers. */
export type VmValue = I64 | VmObject | null;

/** The call in progress, as the functions that it imports see it. */
export interface CallFrame {
  /** True in a synchronous call, where a function waits by blocking. False where it must return a `Suspension` instead. */
  readonly blocking: boolean;
  /** On the clock of `performance.now()`. Infinity where there is none. */
  readonly deadline: number;
  readonly signal: AbortSignal | undefined;
  /** Whatever the caller passed as `scope`. `hal` keeps the call's queued work here. */
  readonly scope: unknown;
}

/** What a function marked `suspends` returns to give its result later. Its arguments stay borrowed until then. */
export class Suspension<Result = unknown> {
  readonly result: Promise<Result>;

  /** `result` must settle soon after the frame's signal aborts or its deadline passes. */
  constructor(result: Promise<Result>) {
    this.result = result;
  }
}

/**
 * A function that modules can import. `call` gets the module's state, the frame, then one value for each letter of the
 * signature. A variadic group comes as one flat array: `CrIID` with two tuples is `[r, I, I, r, I, I]`. References among
 * the arguments are borrowed, and are `null` or any `VmObject`: check their type. A reference in the result is owned by
 * the VM. Several results are an array. A failure is a thrown RtError.
 */
export interface HostFunction<State = unknown> {
  /** Without the module's name, as in `fence.await`. Entries may share a name: an import binds by name and signature. */
  readonly name: string;
  /** The calling convention without its version digit, as in `iICrD_i`. */
  readonly signature: string;
  readonly suspends?: boolean;
  // As a method, so that a module with any state is a `HostModule`.
  call(this: void, state: State, frame: CallFrame, ...args: never[]): unknown;
}

/** A VM module written in TypeScript. */
export interface HostModule<State = unknown> {
  readonly name: string;
  /** The newest version that it serves. Modules that need an older one are served too. */
  readonly version: number;
  readonly functions: readonly HostFunction<State>[];
  /** Called once for each context that uses the module. */
  createState(): State;
  /** Called after the last `__deinit` of that context. */
  destroyState?(state: State): void;
}
