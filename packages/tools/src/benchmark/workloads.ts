import type { Module } from "@rt/vm";
import { entriesOf, type Entry } from "../session/functions.ts";
import { type AnyModel, type CallValue, discard } from "../session/transfer.ts";
import type { BenchmarkFlags } from "./flags.ts";
import type { TimeUnit, Workload } from "./measure.ts";

/** Turns a model's functions into steps that can be timed. */
export class Workloads {
  /** What the latest call gave, where --enable_output_processing asks to keep it. */
  lastResult: unknown;
  private readonly finish: (result: unknown) => void;

  constructor(
    private readonly model: AnyModel,
    private readonly flags: BenchmarkFlags,
  ) {
    const keep = (result: unknown): void => {
      discard(this.lastResult);
      this.lastResult = result;
    };
    this.finish = flags.enable_output_processing ? keep : discard;
  }

  of(entry: Entry, inputs: readonly CallValue[], defaultUnit: TimeUnit = "ms"): Workload {
    const { model, finish, flags } = this;
    const { name } = entry;
    const unit = (flags.time_unit as TimeUnit | undefined) ?? defaultUnit;
    const step = (): void => finish(model.callSync(name, inputs));
    // A synchronous function does a whole batch in one call, if it was compiled to.
    if (!entry.isAsync) return { entry, unit, batchSize: flags.batch_size, step };

    const lanes = flags.batch_concurrency;
    const depth = Math.ceil(flags.batch_size / lanes);
    function stepInTurn(): void {
      for (let call = 0; call < depth; call++) step();
    }
    async function runLane(): Promise<void> {
      for (let call = 0; call < depth; call++) finish(await model.call(name, inputs));
    }
    if (lanes === 1) return { entry, unit, batchSize: depth, step: stepInTurn };
    return {
      entry,
      unit,
      batchSize: depth * lanes,
      stepAsync: () => Promise.all(Array.from({ length: lanes }, runLane)),
    };
  }

  /** The exports that the compiler made for benchmarks, and the others that take no input. */
  ofExports(module: Module): Workload[] {
    return entriesOf(module).flatMap((entry) => {
      const role = entry.attributes["iree.benchmark"];
      if (role === "dispatch") return this.of(entry, [this.flags.batch_size], "us");
      return role === "entry" || (!entry.isSpecial && entry.inputs === "") ? this.of(entry, []) : [];
    });
  }

  dispose(): void {
    discard(this.lastResult);
  }
}
