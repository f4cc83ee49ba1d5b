import { toRtError } from "@rt/base/internal";
import { startProfile } from "@rt/hal";
import { reportFailure } from "../failure.ts";
import { kernelTimes } from "../profile/rows.ts";
import type { Session } from "../session/session.ts";
import { printError } from "../terminal.ts";
import { formatBytes, formatDuration } from "../text.ts";
import type { BenchmarkFlags } from "./flags.ts";
import { measure, measureFor, type Measurement, type MinimumTime, type Workload } from "./measure.ts";
import { Report } from "./report.ts";
import { benchmarkName, failedRow, measuredRow, percentiles, type Row, UNITS_PER_SECOND } from "./rows.ts";

/** A profile keeps every event in memory, so the run under it is short. */
const MAX_PROFILED_ITERATIONS = 1000;

function peakMemory(session: Session): { peak_device_bytes: number; peak_process_bytes: number } {
  return {
    peak_device_bytes: session.devices.reduce((total, device) => total + device.statistics().peakBytes, 0),
    peak_process_bytes: process.resourceUsage().maxRSS * 1024,
  };
}

/** The repetitions of one workload. */
class Family {
  readonly rows: Row[] = [];
  private readonly measurements: Measurement[] = [];

  constructor(
    private readonly workload: Workload,
    private readonly index: number,
    private readonly repetitions: number,
    private readonly session: Session,
  ) {}

  get hasFailed(): boolean {
    return this.rows.some(({ error }) => error !== undefined);
  }

  get isDone(): boolean {
    return this.hasFailed || this.rows.length === this.repetitions;
  }

  /** The first repetition finds the count of iterations, and the others keep it. */
  async repeat(minimumTime: MinimumTime, warmUpSeconds: number): Promise<void> {
    const { workload, measurements, repetitions } = this;
    const identity = {
      runName: benchmarkName(workload),
      familyIndex: this.index,
      unit: workload.unit,
      repetitions,
      repetitionIndex: this.rows.length,
    };
    try {
      const measurement = await this.session.invoke(workload.entry, async () => {
        if (measurements.length > 0) return measure(workload, measurements[0].iterations);
        if (warmUpSeconds > 0) await measureFor(workload, warmUpSeconds);
        return "seconds" in minimumTime
          ? measureFor(workload, minimumTime.seconds)
          : measure(workload, minimumTime.iterations);
      });
      measurements.push(measurement);
      this.rows.push(measuredRow(identity, measurement, peakMemory(this.session)));
    } catch (thrown) {
      reportFailure(thrown);
      const { code, message } = toRtError(thrown);
      this.rows.push(failedRow(identity, `${code}; ${message.split("\n")[0]}`));
    }
  }

  /** The time of each kernel in an iteration, from a further run under the profiler. */
  async kernelRows(): Promise<Row[]> {
    const { workload, rows } = this;
    const profile = startProfile();
    try {
      const { iterations } = await measure(
        workload,
        Math.min(rows[0].iterations * rows.length, MAX_PROFILED_ITERATIONS),
      );
      const kernels = kernelTimes(profile.stop());
      const total = kernels.reduce((sum, { elapsed }) => sum + elapsed, 0);
      const scale = UNITS_PER_SECOND[workload.unit] / 1e6 / iterations;
      return kernels.map(({ name, calls, elapsed, busy }) => ({
        ...rows[0],
        runName: `BM_${workload.entry.name}/${name}`,
        iterations,
        realTime: elapsed * scale,
        cpuTime: busy * scale,
        counters: { calls: calls / iterations, percent: (100 * elapsed) / (total || 1) },
        extras: {},
      }));
    } finally {
      profile.dispose();
    }
  }

  /** Percentiles over all repetitions, and peak memory. */
  summary(): string {
    const samples = Float64Array.from(this.measurements.flatMap((measurement) => [...measurement.samples]));
    const times = Object.entries(percentiles(samples)).map(([name, seconds]) => `${name} ${formatDuration(seconds)}`);
    const { peak_device_bytes: device, peak_process_bytes: resident } = peakMemory(this.session);
    const memory = `peak memory ${formatBytes(device)} in buffers, ${formatBytes(resident)} in the process`;
    return `percentiles of ${this.workload.entry.name}: ${times.join(", ")}; ${memory}\n`;
  }
}

/** Runs and reports all repetitions of all workloads. Gives false where one failed. */
export async function runBenchmarks(
  workloads: readonly Workload[],
  minimumTime: MinimumTime,
  flags: BenchmarkFlags,
  session: Session,
): Promise<boolean> {
  const isDry = flags.benchmark_dry_run;
  const report = new Report(flags, workloads.map(benchmarkName));
  const families = workloads.map(
    (workload, index) => new Family(workload, index, isDry ? 1 : flags.benchmark_repetitions, session),
  );
  for (let waiting = families; waiting.length > 0; waiting = waiting.filter(({ isDone }) => !isDone)) {
    const family = waiting[flags.benchmark_enable_random_interleaving ? Math.floor(Math.random() * waiting.length) : 0];
    await (isDry ? family.repeat({ iterations: 1 }, 0) : family.repeat(minimumTime, flags.benchmark_min_warmup_time));
    if (!family.isDone) continue;
    report.add(family.rows, flags.dispatch_statistics && !family.hasFailed ? await family.kernelRows() : []);
    // JSON has these figures itself, and people merge its two streams.
    if (!family.hasFailed && flags.benchmark_format !== "json") printError(family.summary());
  }
  report.finish();
  return !families.some(({ hasFailed }) => hasFailed);
}
