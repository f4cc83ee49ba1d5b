import { RtError } from "@rt/base";
import { invalidArgument, toRtError } from "@rt/base/internal";
import { Fence } from "@rt/hal";
import { HalFence, waitAsync, waitSync } from "@rt/hal/internal";
import type { VmFunction } from "@rt/vm/internal";
import type { CallFrame, VmValue } from "@rt/vm/kit";
import { describeFunction, type FunctionDescription, type ValueDescription } from "./description.ts";
import { asResults, fromVm, releaseAll, toVm } from "./values.ts";
import { labelOf } from "./wrong-argument.ts";

/** The wait that a call adds fails as the program's own would, and not as a wrong argument does, with no backtrace. */
function failedWait(error: unknown): RtError {
  return toRtError(error).withBacktrace([{ function: "hal.fence.await" }]);
}

function namesOf(values: readonly ValueDescription[]): string[] {
  return values.flatMap(({ name }) => name ?? []);
}

/** One exported function, with all that a call of it needs worked out beforehand. */
export class EntryPoint {
  readonly name: string;
  readonly description: FunctionDescription;
  private readonly function: VmFunction;
  private readonly ownCount: number;
  private readonly argumentNames: readonly string[];
  private readonly resultNames: readonly string[];
  private readonly unsignedResults: readonly (string | undefined)[];
  /** How messages call each argument. */
  private readonly labels: readonly string[];

  constructor(target: VmFunction) {
    const description = describeFunction(target.info);
    const { name, inputs, outputs } = description;
    this.name = name;
    this.description = description;
    this.function = target;
    this.ownCount = inputs.length;
    this.argumentNames = namesOf(inputs);
    this.resultNames = namesOf(outputs);
    this.unsignedResults = outputs.map(({ dtype }) => (dtype?.startsWith("ui") ? dtype : undefined));
    this.labels = Array.from(target.argumentTypes, (_, index) => labelOf(description, index));
  }

  /** The caller's arguments as values that the call owns. */
  take(args: unknown): VmValue[] {
    const listed = Array.isArray(args) ? args : this.inOrder(args);
    const types = this.function.argumentTypes;
    const count = listed.length;
    if (count !== this.ownCount && count !== types.length) {
      const names = this.argumentNames.length > 0 ? ` (${this.argumentNames.join(", ")})` : "";
      throw new RtError(
        "INVALID_ARGUMENT",
        `${this.name}: expected ${this.ownCount} arguments${names}, but got ${count}`,
      );
    }
    const values: VmValue[] = [];
    try {
      for (let index = 0; index < count; index++) {
        const value = listed[index];
        // The program would notice only midway.
        if (index >= this.ownCount && value !== null && !(value instanceof Fence))
          throw invalidArgument(this.labels[index], "a Fence", value);
        values.push(toVm(value, types[index], this.labels[index]));
      }
    } catch (error) {
      releaseAll(values);
      throw error;
    }
    return values;
  }

  invokeSync(values: VmValue[], frame: CallFrame): unknown {
    const done = this.addFences(values);
    const results = this.function.invokeSync(values, frame);
    try {
      if (done) waitSync(done, frame);
    } catch (error) {
      releaseAll(results);
      throw failedWait(error);
    }
    return this.give(results);
  }

  async invoke(values: VmValue[], frame: CallFrame): Promise<unknown> {
    const done = this.addFences(values);
    const outcome = this.function.invoke(values, frame);
    const results = Array.isArray(outcome) ? outcome : await outcome;
    try {
      if (done && done.reached() !== true) await waitAsync(done, frame);
    } catch (error) {
      releaseAll(results);
      throw failedWait(error);
    }
    return this.give(results);
  }

  /** Whether the caller gave the fences of an asynchronous function, so that the call does not wait for its work. */
  hasCallersFences(values: readonly VmValue[]): boolean {
    return values.length > this.ownCount;
  }

  /** Where the caller gave no fences, adds them to `values` and returns the one that says the results are ready. */
  private addFences(values: VmValue[]): HalFence | undefined {
    if (!this.description.isAsynchronous || this.hasCallersFences(values)) return undefined;
    const done = HalFence.create();
    values.push(null, done);
    return done;
  }

  private give(results: readonly VmValue[]): unknown {
    const types = this.function.resultTypes;
    if (results.length <= 1)
      return results.length === 0 ? undefined : fromVm(results[0], types[0], this.unsignedResults[0]);
    return asResults(
      results.map((result, index) => fromVm(result, types[index], this.unsignedResults[index])),
      this.resultNames,
    );
  }

  private inOrder(named: unknown): unknown[] {
    if (Object.prototype.toString.call(named) !== "[object Object]" || Symbol.dispose in (named as object)) {
      throw invalidArgument(`the arguments of ${this.name}`, "an array, or an object of them by name", named);
    }
    const given = Object.keys(named as object);
    const names = this.argumentNames;
    if (names.length !== this.ownCount) {
      throw new RtError("INVALID_ARGUMENT", `the module has no names for the arguments of ${this.name}; pass an array`);
    }
    if (given.length !== names.length || !names.every((name) => given.includes(name))) {
      const message = `${this.name}: expected the arguments {${names.join(", ")}}, but got {${given.join(", ")}}`;
      throw new RtError("INVALID_ARGUMENT", message);
    }
    return names.map((name) => (named as Record<string, unknown>)[name]);
  }
}
