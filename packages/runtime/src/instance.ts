import { RtError } from "@rt/base";
import { invalidArgument, nextTurn, Shared, sliceIsOver, toRtError } from "@rt/base/internal";
import { beginHostEvent, Cancellation, checkLimits, type Limits, NO_LIMITS } from "@rt/hal/internal";
import type { CallFrame, VmContext, VmValue } from "@rt/vm/internal";
import { EntryPoint } from "./entry-point.ts";
import { explainNeeds } from "./needs.ts";
import type { Program } from "./program.ts";
import { Turns } from "./turns.ts";
import { releaseAll } from "./values.ts";

interface Frame extends CallFrame {
  readonly scope: Cancellation | undefined;
}

const PLAIN_BLOCKING: Frame = { blocking: true, deadline: Infinity, signal: undefined, scope: undefined };
const PLAIN: Frame = { blocking: false, deadline: Infinity, signal: undefined, scope: undefined };

function frameOf(limits: Limits, blocking: boolean): Frame {
  if (limits === NO_LIMITS) return blocking ? PLAIN_BLOCKING : PLAIN;
  return { blocking, deadline: limits.deadline, signal: limits.signal, scope: new Cancellation() };
}

/** What a function calls to check its arguments, before it does anything else. */
const ARGUMENT_CHECK = /^hal\w*\.(buffer\.assert|buffer_view\.(assert|dim|buffer))$/;

/** Whether a call failed over its arguments, and so has changed nothing. */
function isRefusal({ code, backtrace }: RtError): boolean {
  return code === "INVALID_ARGUMENT" && (backtrace.length === 0 || ARGUMENT_CHECK.test(backtrace[0].function));
}

export async function startProgram(program: Program, limits: Limits): Promise<VmContext> {
  checkLimits(limits);
  const scope = new Cancellation();
  const timeout = limits.deadline === Infinity ? undefined : Math.max(limits.deadline - performance.now(), 0);
  try {
    const context = await program.start({ signal: limits.signal, timeout, scope });
    // Node frees a disposed module's bytes only when its event loop turns.
    if (sliceIsOver()) await nextTurn();
    return context;
  } catch (error) {
    scope.end(true);
    throw error;
  } finally {
    scope.end(false);
  }
}

/** A running model. Calls in flight hold it, so it outlives the caller's `dispose()` until they have ended. */
export class Instance extends Shared {
  readonly program: Program;
  /** Its functions can change its globals, so they run one at a time. */
  readonly isStateful: boolean;
  private context: VmContext;
  private readonly entryPoints = new Map<string, EntryPoint>();
  private readonly turns = new Turns();
  /** What stopped a call midway, after which the state cannot be trusted. */
  private failure: RtError | undefined;

  /** Takes over both. */
  constructor(program: Program, context: VmContext) {
    super();
    this.program = program;
    this.context = context;
    this.isStateful = context.isStateful;
  }

  callSync(name: string, args: unknown, limits: Limits): unknown {
    const entryPoint = this.entryPoint(name);
    const frame = frameOf(limits, true);
    if (this.isStateful) this.takeTurnNow(limits);
    else if (limits !== NO_LIMITS) checkLimits(limits);
    const endEvent = beginHostEvent(name);
    let values: VmValue[] | undefined;
    this.retain();
    try {
      values = entryPoint.take(args);
      return entryPoint.invokeSync(values, frame);
    } catch (error) {
      throw values ? this.failed(error, frame) : error;
    } finally {
      if (values) releaseAll(values);
      frame.scope?.end(false);
      if (this.isStateful) this.turns.pass();
      endEvent?.();
      this.release();
    }
  }

  async call(name: string, args: unknown, limits: Limits): Promise<unknown> {
    const frame = frameOf(limits, false);
    let values: VmValue[] | undefined;
    let hasTurn = false;
    let endEvent: (() => void) | undefined;
    this.retain();
    try {
      values = this.entryPoint(name).take(args);
      if (this.isStateful) {
        const turn = this.turns.take(limits);
        if (turn) await turn;
        hasTurn = true;
      }
      if (sliceIsOver()) await nextTurn();
      checkLimits(limits);
      this.checkState();
      endEvent = beginHostEvent(name);
      try {
        // A reset may have replaced the entry point meanwhile.
        return await this.entryPoint(name).invoke(values, frame);
      } catch (error) {
        throw this.failed(error, frame);
      }
    } finally {
      if (values) releaseAll(values);
      frame.scope?.end(false);
      if (hasTurn) this.turns.pass();
      endEvent?.();
      this.release();
    }
  }

  /** Where it fails, the old state stays. */
  async reset(limits: Limits): Promise<void> {
    this.retain();
    try {
      await this.turns.take(limits);
      try {
        const fresh = await startProgram(this.program, limits);
        const old = this.context;
        this.context = fresh;
        this.entryPoints.clear();
        this.failure = undefined;
        old.release();
      } finally {
        this.turns.pass();
      }
    } finally {
      this.release();
    }
  }

  private entryPoint(name: string): EntryPoint {
    let entryPoint = this.entryPoints.get(name);
    if (!entryPoint) {
      if (typeof name !== "string") throw invalidArgument("the function's name", "a string", name);
      entryPoint = new EntryPoint(this.context.resolve(name));
      this.entryPoints.set(name, entryPoint);
    }
    return entryPoint;
  }

  private takeTurnNow(limits: Limits): void {
    if (!this.turns.isFree) {
      const reason =
        "this model has state, so its calls run one at a time, and an earlier one needs the event loop to end";
      throw new RtError("FAILED_PRECONDITION", `${reason}; await it first, or use call()`);
    }
    this.checkState();
    void this.turns.take(limits);
  }

  private checkState(): void {
    if (!this.failure) return;
    const { code, message } = this.failure;
    const problem = `an earlier call failed midway (${code}: ${message}), so the model's state cannot be trusted`;
    throw new RtError("FAILED_PRECONDITION", `${problem}; call reset()`, { cause: this.failure });
  }

  private failed(thrown: unknown, frame: Frame): RtError {
    const error = explainNeeds(toRtError(thrown), this.program.main, this.program.devices);
    frame.scope?.end(true);
    if (this.isStateful && !isRefusal(error)) this.failure = error;
    return error;
  }

  protected override destroy(): void {
    this.context.release();
    this.program.release();
  }
}
