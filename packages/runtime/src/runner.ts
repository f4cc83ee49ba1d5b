import { RtError } from "@rt/base";
import { checkLimits, invalidArgument, type Limits, mustWait, Mutex, NO_LIMITS } from "@rt/base/internal";
import { schedule, Shared, toRtError, waitWithin } from "@rt/base/internal";
import { beginHostEvent, CallScope, endTurn, type HalFence, queueTurn, waitAsync, waitSync } from "@rt/hal/internal";
import type { VmContext } from "@rt/vm/internal";
import type { CallFrame, VmValue } from "@rt/vm/kit";
import { EntryPoint } from "./entry-point.ts";
import type { ModelParts } from "./model-parts.ts";
import { explainNeeds } from "./needs.ts";
import { releaseAll } from "./values.ts";
import { argumentDetailsOf, nameArgument } from "./wrong-argument.ts";

interface Frame extends CallFrame {
  readonly scope: CallScope;
}

/** Whether a failed call has changed nothing: it never reached the program, or only the checks of its arguments. */
function changedNothing(error: RtError): boolean {
  return error.backtrace.length === 0 || argumentDetailsOf(error) !== undefined;
}

/** Runs a model's calls. Those in flight hold it, so it outlives the caller's `dispose()` until they have ended. */
export class Runner extends Shared {
  readonly parts: ModelParts;
  /** Its functions can change its globals, so they run one at a time. */
  readonly isStateful: boolean;
  private context: VmContext;
  private readonly entryPoints = new Map<string, EntryPoint>();
  private readonly mutex = new Mutex();
  /** Calls with no limits share these. */
  private readonly plainFrame: Frame;
  private readonly plainBlockingFrame: Frame;
  /** What stopped a call midway, after which the state cannot be trusted. */
  private failure: RtError | undefined;

  /** The runner releases `parts` and `context` when it ends, so the caller must not. */
  constructor(parts: ModelParts, context: VmContext) {
    super();
    this.parts = parts;
    this.context = context;
    this.isStateful = context.isStateful;
    const scope = new CallScope(parts.lane, false);
    this.plainFrame = { blocking: false, deadline: Infinity, signal: undefined, scope };
    this.plainBlockingFrame = { blocking: true, deadline: Infinity, signal: undefined, scope };
  }

  callSync(name: string, args: unknown, limits: Limits): unknown {
    const entryPoint = this.entryPoint(name);
    const frame = this.frameOf(limits, true);
    if (this.isStateful) this.lockNow(limits);
    else if (limits !== NO_LIMITS) checkLimits(limits);
    const endEvent = beginHostEvent(name);
    let values: VmValue[] | undefined;
    let turn: HalFence | undefined;
    this.retain();
    try {
      values = entryPoint.take(args);
      if (limits.deadline !== Infinity) turn = this.queueTurn(entryPoint, values, frame);
      if (turn) waitSync(turn, frame);
      return entryPoint.invokeSync(values, frame);
    } catch (error) {
      throw values ? this.failed(error, entryPoint, values, frame) : error;
    } finally {
      if (turn) this.endTurn(turn, frame);
      if (values) releaseAll(values);
      frame.scope.end(false);
      if (this.isStateful) this.mutex.unlock();
      endEvent?.();
      this.release();
    }
  }

  async call(name: string, args: unknown, limits: Limits): Promise<unknown> {
    const frame = this.frameOf(limits, false);
    let values: VmValue[] | undefined;
    let turn: HalFence | undefined;
    let hasLock = false;
    let endEvent: (() => void) | undefined;
    this.retain();
    try {
      values = this.entryPoint(name).take(args);
      if (this.isStateful) {
        const locking = this.mutex.lock(limits);
        if (locking) await locking;
        hasLock = true;
      }
      if (mustWait(this)) await waitWithin(limits, (end) => schedule(end, this));
      checkLimits(limits);
      this.checkState();
      // A reset may have replaced it meanwhile.
      const entryPoint = this.entryPoint(name);
      endEvent = beginHostEvent(name);
      try {
        if (limits !== NO_LIMITS) turn = this.queueTurn(entryPoint, values, frame);
        if (turn) await waitAsync(turn, frame);
        const outcome = entryPoint.invoke(values, frame);
        if (turn) turn = void this.endTurn(turn, frame);
        return await outcome;
      } catch (error) {
        throw this.failed(error, entryPoint, values, frame);
      }
    } finally {
      if (turn) this.endTurn(turn, frame);
      if (values) releaseAll(values);
      frame.scope.end(false);
      if (hasLock) this.mutex.unlock();
      endEvent?.();
      this.release();
    }
  }

  /** Where it fails, the old state stays. */
  async reset(limits: Limits): Promise<void> {
    this.retain();
    try {
      await this.mutex.lock(limits);
      try {
        const fresh = await this.parts.start(limits);
        const old = this.context;
        this.context = fresh;
        this.entryPoints.clear();
        this.failure = undefined;
        old.release();
      } finally {
        this.mutex.unlock();
      }
    } finally {
      this.release();
    }
  }

  private frameOf(limits: Limits, blocking: boolean): Frame {
    if (limits === NO_LIMITS) return blocking ? this.plainBlockingFrame : this.plainFrame;
    return { blocking, deadline: limits.deadline, signal: limits.signal, scope: new CallScope(this.parts.lane, true) };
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

  /**
   * A program changes its globals as soon as it has queued its work. So a call that can be stopped waits for a busy
   * device first, and one that is stopped meanwhile leaves the state as it was.
   */
  private queueTurn(entryPoint: EntryPoint, values: readonly VmValue[], frame: Frame): HalFence | undefined {
    return this.isStateful && !entryPoint.hasCallersFences(values)
      ? queueTurn(this.parts.devices[0], frame)
      : undefined;
  }

  private endTurn(turn: HalFence, frame: Frame): void {
    turn.release();
    endTurn(this.parts.devices[0], frame);
  }

  private lockNow(limits: Limits): void {
    if (this.mutex.isLocked) {
      const reason =
        "this model has state, so its calls run one at a time, and an earlier one needs the event loop to end";
      throw new RtError("FAILED_PRECONDITION", `${reason}; await it first, or use call()`);
    }
    this.checkState();
    void this.mutex.lock(limits);
  }

  private checkState(): void {
    if (!this.failure) return;
    const { code, message } = this.failure;
    const problem = `an earlier call failed midway (${code}: ${message}), so the model's state cannot be trusted`;
    throw new RtError("FAILED_PRECONDITION", `${problem}; call reset()`, { cause: this.failure });
  }

  private failed(thrown: unknown, { description }: EntryPoint, values: readonly VmValue[], frame: Frame): RtError {
    const error = explainNeeds(
      nameArgument(toRtError(thrown), description, values),
      this.parts.main,
      this.parts.devices,
    );
    frame.scope.end(true);
    if (this.isStateful && !changedNothing(error)) this.failure = error;
    return error;
  }

  protected override destroy(): void {
    this.context.release();
    this.parts.release();
  }
}
