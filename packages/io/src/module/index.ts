import { borrow, invalidArgument, toRtError } from "@rt/base/internal";
import { asBuffer, asSubmission, type Submission, type RefArgument as R } from "@rt/hal/internal";
import type { CallFrame, HostFunction, HostModule, I64 } from "@rt/vm/kit";
import { ParameterSet } from "../parameter-set.ts";
import { Parameters } from "../parameters.ts";
import { runSteps, type Steps } from "../steps.ts";
import { type LoadProgress, ProgressMeter } from "./progress.ts";
import { gather, load } from "./read.ts";
import { resolveSpans, type SpanArguments } from "./spans.ts";
import { ModuleState } from "./state.ts";
import { scatter } from "./write.ts";

export interface ParametersModuleOptions {
  /** Called as parameters arrive on their devices. What it throws fails the load. */
  readonly onProgress?: (progress: LoadProgress) => void;
}

function borrowSet(parameters: Parameters): ParameterSet {
  return borrow<ParameterSet>(parameters, Parameters, "parameters");
}

type Tables = [keys: R, text: R, spans: R];

/** A failure reaches whatever waits for the operation, as well as the program. */
function* failingFence(submission: Submission, steps: Steps<unknown>): Steps<unknown> {
  try {
    return yield* steps;
  } catch (error) {
    submission.signal?.fail(toRtError(error));
    throw error;
  }
}

/** Every function starts with a device, a queue affinity and two fences. */
function define<Rest extends unknown[]>(
  name: string,
  signature: string,
  body: (state: ModuleState, submission: Submission, ...rest: Rest) => Steps<unknown>,
): HostFunction<ModuleState> {
  const call = (state: ModuleState, frame: CallFrame, device: R, _queues: I64, wait: R, signal: R, ...rest: Rest) => {
    const submission = asSubmission(frame, device, wait, signal);
    return runSteps(frame, failingFence(submission, body(state, submission, ...rest)));
  };
  return { name, signature, suspends: true, call: call as unknown as HostFunction<ModuleState>["call"] };
}

// These signatures are the same in every 3.x release. The compiler turns a read into a gather, and a write into a scatter.
const functions: readonly HostFunction<ModuleState>[] = [
  define(
    "load",
    "rIrrrIiirrr_r",
    function* (state, submission, scope: R, _queues: I64, memoryTypes: number, usage: number, ...tables: Tables) {
      return yield* load(state, submission, yield* resolveSpans(state, [scope, ...tables]), memoryTypes, usage);
    },
  ),
  define("gather", "rIrrrrrrr_v", function* (state, submission, scope: R, target: R, ...tables: Tables) {
    yield* gather(state, submission, yield* resolveSpans(state, [scope, ...tables]), asBuffer(target));
  }),
  define("scatter", "rIrrrrrrr_v", function* (state, submission, source: R, ...named: SpanArguments) {
    yield* scatter(state.set, submission, yield* resolveSpans(state, named), asBuffer(source));
  }),
];

/**
 * The `io_parameters` module, through which a program reads and writes `parameters`. Each context that is made with it
 * keeps the files open by itself, so `parameters` may be disposed once those exist.
 */
export function parametersModule(
  parameters: Parameters | undefined,
  options: ParametersModuleOptions = {},
): HostModule {
  const { onProgress } = options ?? {};
  if (onProgress !== undefined && typeof onProgress !== "function") {
    throw invalidArgument("onProgress", "a function", onProgress);
  }
  if (parameters !== undefined) borrowSet(parameters);
  const module: HostModule<ModuleState> = {
    name: "io_parameters",
    version: 0,
    functions,
    createState() {
      const set = parameters === undefined ? new ParameterSet() : borrowSet(parameters).retain();
      return new ModuleState(set, onProgress && new ProgressMeter(set, onProgress));
    },
    destroyState: (state) => state.destroy(),
  };
  return module as HostModule;
}
