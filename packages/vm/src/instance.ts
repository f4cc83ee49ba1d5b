import { type Definition, functionName } from "./format/definition.ts";
import type { Signature } from "./format/signature.ts";
import type { HostFunction } from "./host-module.ts";
import { IMPORT_BIT } from "./isa/operation.ts";
import type { Program } from "./program.ts";
import type { VmObject } from "./ref.ts";
import type { Invocation } from "./invocation.ts";
import { translate } from "./translate/function.ts";

/** translate/calls.ts describes the arguments and the result. */
export type PlainCode = (thread: Invocation, depth: number, ...slots: unknown[]) => unknown;
/** It yields each promise that it waits for, and is resumed with its value. */
export type Resumption = Generator<Promise<unknown>, unknown, unknown>;
export type ResumableCode = (thread: Invocation, depth: number, ...slots: unknown[]) => Resumption;

/** A host function with the state of its module in one context. */
export interface HostCallee {
  readonly call: HostFunction<unknown>["call"];
  readonly state: unknown;
  readonly signature: Signature;
  readonly canPause: boolean;
  readonly writesGlobals: false;
}

export type Callee = HostCallee | LinkedFunction;

/** A function of the bytecode in one context. It is translated when it is first called. */
export class LinkedFunction {
  readonly instance: Instance;
  readonly definition: Definition;
  readonly ordinal: number;
  readonly signature: Signature;
  /** It can wait or run for long, so a call that must not block runs its resumable form. */
  readonly canPause: boolean;
  readonly writesGlobals: boolean;
  plain: PlainCode | undefined = undefined;
  resumable: ResumableCode | undefined = undefined;
  private knownName: string | undefined = undefined;

  constructor(instance: Instance, ordinal: number, canPause: boolean, writesGlobals: boolean) {
    this.instance = instance;
    this.definition = instance.program.definition;
    this.ordinal = ordinal;
    this.signature = this.definition.functions[ordinal].signature;
    this.canPause = canPause;
    this.writesGlobals = writesGlobals;
  }

  /** With its module. */
  get name(): string {
    return (this.knownName ??= `${this.definition.name}.${functionName(this.definition, this.ordinal)}`);
  }

  translatePlain(): PlainCode {
    return (this.plain = translate<PlainCode>(this, false));
  }

  translateResumable(): ResumableCode {
    return (this.resumable = translate<ResumableCode>(this, true));
  }
}

/** A module in one context: its globals, and what its imports are bound to. */
export class Instance {
  readonly program: Program;
  readonly globalBytes: DataView;
  readonly globalRefs: (VmObject | null)[];
  readonly exports: ReadonlyMap<string, LinkedFunction>;
  readonly trace: ((line: string) => void) | undefined;
  private readonly functions: readonly LinkedFunction[];
  private readonly imports: readonly (Callee | undefined)[];

  /** Makes its own reference to `program`. An optional import that is missing is undefined. */
  constructor(program: Program, imports: readonly (Callee | undefined)[], trace: Instance["trace"]) {
    const { definition, callGraph } = program;
    this.program = program;
    this.imports = imports;
    this.trace = trace;
    this.globalBytes = new DataView(new ArrayBuffer(definition.globalBytes));
    this.globalRefs = new Array<VmObject | null>(definition.globalRefs).fill(null);

    const anImport = (calls: readonly number[], trait: "canPause" | "writesGlobals"): boolean =>
      calls.some((callee) => callee >= IMPORT_BIT && imports[callee - IMPORT_BIT]?.[trait]);
    const pauses = callGraph.reaches(
      (facts, ordinal) =>
        facts.loopsOrYields || callGraph.callsWithoutBound[ordinal] || anImport(facts.calls, "canPause"),
    );
    const writes = callGraph.reaches((facts) => facts.writesGlobal || anImport(facts.calls, "writesGlobals"));
    this.functions = pauses.map((canPause, ordinal) => new LinkedFunction(this, ordinal, canPause, writes[ordinal]));
    this.exports = new Map(definition.exports.map(({ name, ordinal }) => [name, this.functions[ordinal]]));
    program.retain();
  }

  /** By the ordinal that an instruction has for it. */
  callee(ordinal: number): Callee | undefined {
    return ordinal >= IMPORT_BIT ? this.imports[ordinal - IMPORT_BIT] : this.functions[ordinal];
  }

  free(): void {
    for (const ref of this.globalRefs.splice(0).reverse()) if (ref?.alive) ref.release();
    this.program.release();
  }
}
