import { RtError } from "@rt/base";
import type { Entry } from "../session/functions.ts";

export type TimeUnit = "ns" | "us" | "ms" | "s";

interface WorkloadInfo {
  readonly entry: Entry;
  readonly unit: TimeUnit;
  /** How many iterations one step counts as. */
  readonly batchSize: number;
}

export type Workload = WorkloadInfo & ({ readonly step: () => void } | { readonly stepAsync: () => Promise<unknown> });

export interface Measurement {
  readonly iterations: number;
  readonly realSeconds: number;
  /** Of all threads of the process. */
  readonly cpuSeconds: number;
  /** Seconds for an iteration, from steps spread evenly over the run. */
  readonly samples: Float64Array;
}

export type MinimumTime = { readonly seconds: number } | { readonly iterations: number };

/** Only so many steps are timed singly, which keeps the clock's own cost out of short calls. */
const MAX_SAMPLES = 4096;
const MAX_ITERATIONS = 1e12;
/** A first call also translates the function, so it counts only where it is long enough to hide that. */
const LONG_FIRST_CALL_SECONDS = 5;

export function parseMinimumTime(text: string): MinimumTime {
  if (/^[1-9]\d*x$/.test(text)) return { iterations: parseInt(text) };
  const seconds = Number(text.replace(/s$/, ""));
  if (seconds >= 0 && Number.isFinite(seconds)) return { seconds };
  const expected = "seconds, as in 0.5s, or iterations, as in 100x";
  throw new RtError("INVALID_ARGUMENT", `--benchmark_min_time: expected ${expected}, but got "${text}"`);
}

function runSteps(step: () => void, count: number, stride: number, samples: Float64Array): void {
  for (let done = 0, sample = 0; done < count; sample++) {
    const start = performance.now();
    step();
    samples[sample] = performance.now() - start;
    const end = Math.min(done + stride, count);
    for (done++; done < end; done++) step();
  }
}

async function awaitSteps(
  step: () => Promise<unknown>,
  count: number,
  stride: number,
  samples: Float64Array,
): Promise<void> {
  for (let done = 0; done < count; done++) {
    const start = performance.now();
    await step();
    samples[Math.floor(done / stride)] = performance.now() - start;
  }
}

/** Runs whole batches until there have been at least `iterations`. */
export async function measure(workload: Workload, iterations: number): Promise<Measurement> {
  const count = Math.ceil(iterations / workload.batchSize);
  const stride = Math.ceil(count / MAX_SAMPLES);
  const milliseconds = new Float64Array(Math.ceil(count / stride));
  // Node makes `performance` at its first use, which must not count as CPU time.
  performance.now();
  const cpuBefore = process.cpuUsage();
  const start = performance.now();
  if ("step" in workload) runSteps(workload.step, count, stride, milliseconds);
  else await awaitSteps(workload.stepAsync, count, stride, milliseconds);
  const realSeconds = (performance.now() - start) / 1e3;
  const { user, system } = process.cpuUsage(cpuBefore);
  return {
    iterations: count * workload.batchSize,
    realSeconds,
    cpuSeconds: (user + system) / 1e6,
    samples: milliseconds.map((time) => time / 1e3 / workload.batchSize),
  };
}

/** Grows the count of iterations until one run lasts `seconds`, and gives that run. */
export async function measureFor(workload: Workload, seconds: number): Promise<Measurement> {
  for (let iterations = 1, isFirst = true; ; isFirst = false) {
    const run = await measure(workload, iterations);
    if (isFirst && run.realSeconds < LONG_FIRST_CALL_SECONDS) continue;
    if (run.realSeconds >= seconds || iterations >= MAX_ITERATIONS) return run;
    const growth = run.realSeconds > seconds / 10 ? (1.4 * seconds) / run.realSeconds : 10;
    iterations = Math.round(Math.max(run.iterations * growth, run.iterations + 1));
  }
}
