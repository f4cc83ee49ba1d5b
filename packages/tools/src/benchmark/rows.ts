import type { Measurement, TimeUnit, Workload } from "./measure.ts";

export const UNITS_PER_SECOND: Readonly<Record<TimeUnit, number>> = { ns: 1e9, us: 1e6, ms: 1e3, s: 1 };

type Figures = Readonly<Record<string, number>>;

/** One line of a report. */
export interface Row {
  readonly runName: string;
  readonly familyIndex: number;
  readonly repetitions: number;
  readonly repetitionIndex: number;
  /** In a "cv" row every figure is a ratio. */
  readonly aggregate?: "mean" | "median" | "stddev" | "cv";
  readonly iterations: number;
  /** For one iteration, in `unit`. */
  readonly realTime: number;
  readonly cpuTime: number;
  readonly unit: TimeUnit;
  readonly counters: Figures;
  /** What IREE's tool does not report. Only JSON has them, so that the columns of the other formats stay the same. */
  readonly extras: Figures;
  readonly error?: string;
}

export type RowIdentity = Pick<Row, "runName" | "familyIndex" | "repetitions" | "repetitionIndex" | "unit">;

export function benchmarkName({ entry }: Workload): string {
  return `BM_${entry.name}/process_time/real_time`;
}

export function rowName({ runName, aggregate }: Row): string {
  return aggregate ? `${runName}_${aggregate}` : runName;
}

/** By the nearest rank, so always a value that was measured. */
export function percentiles(samples: Float64Array): { p50: number; p90: number; p99: number } {
  const sorted = samples.slice().sort();
  const at = (percent: number): number => sorted[Math.ceil((sorted.length * percent) / 100) - 1];
  return { p50: at(50), p90: at(90), p99: at(99) };
}

export function measuredRow(identity: RowIdentity, measurement: Measurement, memory: Figures): Row {
  const { iterations, realSeconds, cpuSeconds, samples } = measurement;
  const scale = UNITS_PER_SECOND[identity.unit];
  const times = Object.entries(percentiles(samples)).map(([name, seconds]) => [`${name}_time`, seconds * scale]);
  return {
    ...identity,
    iterations,
    realTime: (realSeconds * scale) / iterations,
    cpuTime: (cpuSeconds * scale) / iterations,
    counters: { items_per_second: iterations / realSeconds },
    extras: { ...(Object.fromEntries(times) as Figures), ...memory },
  };
}

export function failedRow(identity: RowIdentity, error: string): Row {
  return { ...identity, iterations: 0, realTime: 0, cpuTime: 0, counters: {}, extras: {}, error };
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
const mean = (values: readonly number[]): number => sum(values) / values.length;

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function stddev(values: readonly number[]): number {
  const centre = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1));
}

const STATISTICS = { mean, median, stddev, cv: (values: readonly number[]) => stddev(values) / (mean(values) || 1) };

/** None for fewer than two good repetitions. */
export function aggregateRows(repetitions: readonly Row[]): Row[] {
  const rows = repetitions.filter(({ error }) => error === undefined);
  if (rows.length < 2) return [];
  return Object.entries(STATISTICS).map(([aggregate, statistic]) => {
    const over = (group: "counters" | "extras"): Figures =>
      Object.fromEntries(
        Object.keys(rows[0][group]).map((key) => [key, statistic(rows.map((row) => row[group][key]))]),
      );
    return {
      ...rows[0],
      aggregate: aggregate as keyof typeof STATISTICS,
      iterations: rows.length,
      realTime: statistic(rows.map((row) => row.realTime)),
      cpuTime: statistic(rows.map((row) => row.cpuTime)),
      counters: over("counters"),
      extras: over("extras"),
    };
  });
}
