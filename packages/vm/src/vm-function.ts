import { RtError } from "@rt/base";
import { checkLimits, type Shared } from "@rt/base/internal";
import { finishUnwinding } from "./backtrace.ts";
import { describeSignature, type ValueType } from "./format/signature.ts";
import type { CallFrame, I64, VmValue } from "./host-module.ts";
import type { LinkedFunction, Resumption } from "./instance.ts";
import type { FunctionInfo } from "./module.ts";
import type { VmObject } from "./ref.ts";
import { joinScalar, splitScalar, words } from "./support/bits.ts";
import { Invocation } from "./invocation.ts";
import { slotCount } from "./translate/calls.ts";
import { fits, misfit } from "./values.ts";

/**
 * An export of a module in a context. Arguments are checked and borrowed. Results are owned, and an i64 among them is an
 * `I64`. A call keeps the context alive until it ends.
 */
export class VmFunction {
  readonly info: FunctionInfo;
  /** A letter for each, as in `rri`. Empty for none. */
  readonly argumentTypes: string;
  readonly resultTypes: string;
  private readonly linked: LinkedFunction;
  private readonly context: Shared | undefined;
  private readonly parameters: readonly ValueType[];
  private readonly results: readonly ValueType[];
  private readonly returnsArray: boolean;

  /** `context` is undefined for a `__deinit`, which runs when its context has no references left. */
  constructor(linked: LinkedFunction, info: FunctionInfo, context: Shared | undefined) {
    this.info = info;
    this.linked = linked;
    this.context = context;
    [this.argumentTypes, this.resultTypes] = info.signature.replaceAll("v", "").split("_");
    this.parameters = linked.signature.parameters as readonly ValueType[];
    this.results = linked.signature.results;
    this.returnsArray = slotCount(this.results) > 1;
  }

  /** Runs to the end on this thread. `frame.blocking` is true. */
  invokeSync(args: readonly VmValue[], frame: CallFrame): VmValue[] {
    const { linked, context } = this;
    context?.retain();
    try {
      const code = linked.plain ?? linked.translatePlain();
      return this.unpack(Reflect.apply(code, undefined, this.pack(args, frame)));
    } catch (thrown) {
      throw finishUnwinding(thrown);
    } finally {
      context?.release();
    }
  }

  /** `frame.blocking` is false. The result is a promise only if the function had to wait or to let the event loop turn. */
  invoke(args: readonly VmValue[], frame: CallFrame): VmValue[] | Promise<VmValue[]> {
    const { linked, context } = this;
    if (!linked.canPause) return this.invokeSync(args, frame);
    context?.retain();
    try {
      const code = linked.resumable ?? linked.translateResumable();
      const resumption: Resumption = Reflect.apply(code, undefined, this.pack(args, frame));
      const step = resumption.next();
      return step.done ? this.unpack(step.value) : this.finish(resumption, step.value);
    } catch (thrown) {
      throw finishUnwinding(thrown);
    } finally {
      context?.release();
    }
  }

  private async finish(resumption: Resumption, first: Promise<unknown>): Promise<VmValue[]> {
    this.context?.retain();
    try {
      for (let awaited = first; ;) {
        let outcome: unknown;
        let failed = false;
        try {
          outcome = await awaited;
        } catch (error) {
          outcome = error;
          failed = true;
        }
        const step = failed ? resumption.throw(outcome) : resumption.next(outcome);
        if (step.done) return this.unpack(step.value);
        awaited = step.value;
      }
    } catch (thrown) {
      throw finishUnwinding(thrown);
    } finally {
      this.context?.release();
    }
  }

  /** The arguments of the translated function. References are retained only once nothing can fail. */
  private pack(args: readonly VmValue[], frame: CallFrame): unknown[] {
    const { parameters } = this;
    if (args.length !== parameters.length) throw this.wrongCount(args.length);
    for (let index = 0; index < parameters.length; index++) {
      if (fits(parameters[index], args[index])) continue;
      throw misfit(`argument ${index} of ${this.info.name}`, parameters[index], args[index]);
    }
    checkLimits(frame);

    const packed: unknown[] = [new Invocation(frame), 0];
    for (let index = 0; index < parameters.length; index++) {
      const type = parameters[index];
      if (type === "ref") {
        packed.push((args[index] as VmObject | null)?.retain() ?? null);
      } else {
        splitScalar(type, args[index] as I64);
        packed.push(words[0]);
        if (type === "i64" || type === "f64") packed.push(words[1]);
      }
    }
    return packed;
  }

  private unpack(returned: unknown): VmValue[] {
    const { results } = this;
    if (results.length === 1 && results[0] === "ref") return [returned as VmObject | null];
    const slots = (this.returnsArray ? returned : [returned]) as number[];
    let position = 0;
    return results.map((type) => {
      const low = slots[position++];
      if (type === "ref") return low;
      return joinScalar(type, low, type === "i64" || type === "f64" ? slots[position++] : 0);
    });
  }

  private wrongCount(count: number): RtError {
    const { length } = this.parameters;
    const takes = `${this.info.name}${describeSignature(this.linked.signature)} takes ${length}`;
    return new RtError("INVALID_ARGUMENT", `${takes} argument${length === 1 ? "" : "s"}, but got ${count}`);
  }
}
