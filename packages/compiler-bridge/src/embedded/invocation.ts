import { OwnedBytes, RtError } from "@rt/base";
import { borrow, Handle, invalidArgument, NativeBytes, type Shared, Slot } from "@rt/base/internal";
import type { Diagnostic } from "../diagnostics.ts";
import { checkOptions } from "../options.ts";
import { Output } from "../output.ts";
import { bridgeAddon, type JobResult } from "./addon.ts";
import { checkJob, CompilerObject, diagnosticsOf, runJob } from "./jobs.ts";
import { Source, type SourceState } from "./source.ts";

const PHASES = [
  "start",
  "input",
  "abi",
  "preprocessing",
  "global-optimization",
  "dispatch-creation",
  "flow",
  "stream",
  "executable-sources",
  "executable-configurations",
  "executable-targets",
  "hal",
  "vm",
  "end",
] as const;

/** The stages of compiling, in order. */
export type Phase = (typeof PHASES)[number];

type Stage = "empty" | "parsed" | "compiled" | "written" | "busy" | "failed";

const STAGE_NAMES: Readonly<Record<Stage, string>> = {
  empty: "has parsed nothing yet",
  parsed: "has a program that is not compiled to the end",
  compiled: "has compiled its program",
  written: "has written its module",
  busy: "is still at its last step (await that)",
  failed: "failed or was aborted (create another)",
};

export class InvocationState extends CompilerObject {
  /** Only to tell which session it belongs to. */
  readonly session: object;
  readonly diagnostics: Diagnostic[] = [];
  stage: Stage = "empty";
  phase: Phase = "start";
  sourceName = "";

  constructor(session: object) {
    super();
    this.session = session;
  }
}

interface Step {
  readonly verb: string;
  /** The compiler crashes on a step out of order. */
  readonly from: readonly Stage[];
  readonly to: Stage;
  readonly uses?: readonly Shared[];
  readonly signal?: AbortSignal;
  start(invocation: number): Promise<JobResult>;
}

/** One run of the compiler: parse a source, compile it, and write the module. A failure is a `CompileError`. */
export class Invocation extends Handle<InvocationState> {
  /** All that the compiler has said so far. */
  get diagnostics(): readonly Diagnostic[] {
    return [...this.target.diagnostics];
  }

  async parse(source: Source, options: { readonly signal?: AbortSignal } = {}): Promise<void> {
    checkOptions(options, ["signal"]);
    const state = this.target;
    const parsed = borrow<SourceState>(source, Source, "the source");
    if (parsed.session !== state.session) {
      throw new RtError("INVALID_ARGUMENT", `${parsed.name} was opened by another session than this invocation's`);
    }
    state.sourceName ||= parsed.name;
    const start = (invocation: number): Promise<JobResult> => bridgeAddon().parse(invocation, parsed.slot.id);
    await this.#take({ verb: "parse", from: ["empty"], to: "parsed", uses: [parsed], signal: options.signal, start });
  }

  /** Runs the compiler's pipeline to the end, or up to the phase `to`. A further call goes on from there. */
  async compile(options: { readonly to?: Phase; readonly signal?: AbortSignal } = {}): Promise<void> {
    const state = this.target;
    const { to = "end", ...rest } = Object(options) as typeof options;
    checkOptions(rest, ["signal"]);
    const later = PHASES.slice(PHASES.indexOf(state.phase) + 1);
    if (state.stage === "parsed" && !later.includes(to)) throw invalidArgument("to", `one of ${later.join(", ")}`, to);
    const start = (invocation: number): Promise<JobResult> => bridgeAddon().compile(invocation, state.phase, to);
    await this.#take({
      verb: "compile",
      from: ["parsed"],
      to: to === "end" ? "compiled" : "parsed",
      signal: rest.signal,
      start,
    });
    state.phase = to;
  }

  /** The compiled module, in memory. This is the invocation's last step. */
  outputModule(): Promise<Output> {
    return this.#write("module", { verb: "write the module of", from: ["compiled"], to: "written" });
  }

  /** The program as it now stands, as MLIR text. */
  async outputIR(): Promise<Output> {
    return this.#write("ir", { verb: "print", from: ["parsed", "compiled"], to: this.target.stage });
  }

  async #write(format: "module" | "ir", step: Omit<Step, "start">): Promise<Output> {
    const slot = Slot.take();
    try {
      await this.#take({ ...step, start: (invocation) => bridgeAddon().write(slot.id, invocation, format) });
    } catch (error) {
      slot.free();
      throw error;
    }
    return new Output(new OwnedBytes(new NativeBytes(slot, bridgeAddon().measure(slot.id))));
  }

  async #take({ verb, from, to, uses = [], signal, start }: Step): Promise<void> {
    const state = this.target;
    const what = `${verb} ${state.sourceName || "a program"}`;
    if (!from.includes(state.stage)) {
      throw new RtError("FAILED_PRECONDITION", `cannot ${what}: this invocation ${STAGE_NAMES[state.stage]}`);
    }
    const job = runJob([state, ...uses], signal, () => start(state.slot.id));
    state.stage = "busy";
    try {
      const result = await job;
      state.diagnostics.push(...diagnosticsOf(result));
      checkJob(result, what);
      state.stage = to;
    } catch (error) {
      state.stage = "failed";
      throw error;
    }
  }
}
