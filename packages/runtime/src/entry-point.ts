import { RtError } from "@rt/base";
import { invalidArgument, toRtError } from "@rt/base/internal";
import { Fence } from "@rt/hal";
import { HalFence, waitAsync, waitSync } from "@rt/hal/internal";
import type { CallFrame, VmFunction, VmValue } from "@rt/vm/internal";
import { parseDeclaration } from "./declaration.ts";
import { asResults, fromVm, releaseAll, toVm } from "./values.ts";

/** The wait that a call adds fails as the program's own would, and not as a wrong argument does, with no backtrace. */
function failedWait(error: unknown): RtError {
  return toRtError(error).withBacktrace([{ function: "hal.fence.await" }]);
}

/** One exported function, with all that a call of it needs worked out beforehand. */
export class EntryPoint {
  readonly name: string;
  private readonly function: VmFunction;
  /** Whether it takes a fence to wait for and one to signal, after its own arguments. */
  private readonly takesFences: boolean;
  private readonly ownCount: number;
  private readonly argumentNames: readonly string[];
  private readonly resultNames: readonly string[];
  private readonly unsignedResults: readonly (string | undefined)[];
  /** How messages call each argument. */
  private readonly labels: readonly string[];

  constructor(target: VmFunction) {
    const { name, attributes } = target.info;
    this.name = name;
    this.function = target;
    const isAsynchronous = attributes["iree.abi.model"] === "coarse-fences" || name.endsWith("$async");
    this.takesFences = isAsynchronous && target.argumentTypes.endsWith("rr");
    this.ownCount = target.argumentTypes.length - (this.takesFences ? 2 : 0);
    const { argumentNames, resultNames, unsignedResults } = parseDeclaration(attributes["iree.abi.declaration"]);
    this.argumentNames = argumentNames.length === this.ownCount ? argumentNames : [];
    this.resultNames = resultNames.length === target.resultTypes.length ? resultNames : [];
    this.unsignedResults = this.resultNames.length > 0 ? unsignedResults : [];
    this.labels = Array.from(target.argumentTypes, (_, index) => {
      const known = this.argumentNames[index];
      return `argument ${index}${known ? ` (${known})` : ""} of ${name}`;
    });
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

  /** Where the caller gave no fences, adds them to `values` and returns the one that says the results are ready. */
  private addFences(values: VmValue[]): HalFence | undefined {
    if (!this.takesFences || values.length > this.ownCount) return undefined;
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
