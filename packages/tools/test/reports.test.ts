import type { ProfileEvent } from "@rt/hal";
import { describe, expect, test } from "vitest";
import { formatConsole } from "../src/benchmark/console-format.ts";
import { formatCsv, formatJson } from "../src/benchmark/data-formats.ts";
import { measure, type Workload } from "../src/benchmark/measure.ts";
import { aggregateRows, failedRow, measuredRow, percentiles } from "../src/benchmark/rows.ts";
import { matchesFilter } from "../src/check/gtest.ts";
import { formatKernelTable, formatTrace, kernelTimes } from "../src/index.ts";

describe("benchmark reports", () => {
  const identity = { runName: "BM_f", familyIndex: 0, repetitions: 3, repetitionIndex: 0, unit: "ms" } as const;
  const rows = [1, 2, 6].map((seconds) =>
    measuredRow(
      identity,
      { iterations: 2000, realSeconds: seconds, cpuSeconds: 2 * seconds, samples: Float64Array.of(seconds) },
      {},
    ),
  );
  const all = [rows[0], ...aggregateRows(rows), failedRow(identity, 'a "b"')];

  test("the console", () => {
    expect(formatConsole(all, { nameWidth: 11, tabular: false, color: false }).split("\n").slice(3)).toEqual([
      "BM_f             0.500 ms         1.00 ms         2000 items_per_second=2k/s",
      "BM_f_mean         1.50 ms         3.00 ms            3 items_per_second=1.11111k/s",
      "BM_f_median       1.00 ms         2.00 ms            3 items_per_second=1k/s",
      "BM_f_stddev       1.32 ms         2.65 ms            3 items_per_second=838.87/s",
      "BM_f_cv          88.19 %         88.19 %             3 items_per_second=75.50%",
      `BM_f        ERROR OCCURRED: 'a "b"'`,
      "",
    ]);
  });

  test("CSV", () => {
    const lines = formatCsv(all).split("\n");
    expect([lines[1], lines[5], lines[6]]).toEqual([
      '"BM_f",2000,0.5,1,ms,,2000,,,',
      '"BM_f_cv",3,0.881917,0.881917,,,0.754983,,,',
      '"BM_f",,,,,,,,true,"a ""b"""',
    ]);
  });

  test("JSON", () => {
    const { benchmarks } = JSON.parse(formatJson({}, all)) as { benchmarks: object[] };
    expect(benchmarks[0]).toMatchObject({
      run_type: "iteration",
      real_time: 0.5,
      p99_time: 1000,
      items_per_second: 2000,
    });
    expect(benchmarks[2]).toMatchObject({
      name: "BM_f_median",
      aggregate_name: "median",
      real_time: 1,
      p50_time: 2000,
    });
    expect(benchmarks[5]).toMatchObject({ error_occurred: true, error_message: 'a "b"' });
  });

  test("percentiles are by rank", () => {
    expect(percentiles(Float64Array.from({ length: 200 }, (_, at) => 200 - at))).toEqual({
      p50: 100,
      p90: 180,
      p99: 198,
    });
  });

  test.each([
    [1, 1, 1],
    [10, 4, 3],
    [10_001, 1, 10_001],
  ])("%d iterations in batches of %d take %d steps", async (iterations, batchSize, steps) => {
    let count = 0;
    for (const step of [{ step: () => void count++ }, { stepAsync: async () => count++ }]) {
      expect((await measure({ batchSize, ...step } as Workload, iterations)).iterations).toBe(steps * batchSize);
    }
    expect(count).toBe(2 * steps);
  });
});

describe("profiles", () => {
  const event = (kind: ProfileEvent["kind"], name: string, lane: number, start: number, end: number): ProfileEvent => {
    return { kind, name, device: kind === "call" ? 0 : 1, lane, start, end };
  };
  const events = [
    event("call", "main", 0, 100, 200),
    event("queue", "execute", 0, 101, 150),
    event("queue", "execute", 0, 140, 190),
    event("kernel", "quick", 0, 102, 107),
    event("kernel", "slow", 0, 110, 130),
    event("kernel", "slow", 1, 115, 135),
    event("kernel", "slow", 0, 150, 160),
  ];

  test("threads that share a dispatch count as one call", () => {
    expect(kernelTimes(events)).toEqual([
      { name: "slow", calls: 2, elapsed: 35, busy: 50 },
      { name: "quick", calls: 1, elapsed: 5, busy: 5 },
    ]);
    expect(formatKernelTable(events, 1)).toMatch(/87.5% +2 +35.00 us +17.50 us +50.00 us +slow\nand 1 more\n$/);
  });

  test("events that overlap get tracks of their own", () => {
    const { traceEvents } = JSON.parse(formatTrace(events, ["cuda://0"])) as { traceEvents: Record<string, unknown>[] };
    const tracksOf = (name: string): number =>
      new Set(traceEvents.filter((e) => e.name === name).map((e) => e.tid)).size;
    expect([tracksOf("execute"), tracksOf("slow")]).toEqual([2, 2]);
    expect(traceEvents).toContainEqual(expect.objectContaining({ ph: "X", name: "quick", ts: 2, dur: 5 }));
    expect(traceEvents).toContainEqual({ ph: "M", name: "process_name", pid: 2, args: { name: "device 1 cuda://0" } });
  });
});

test.each([
  ["*", true],
  ["m.a?d", true],
  ["x:*add", true],
  ["-*.add", false],
  ["m.*-x:*d", false],
  ["add", false],
  ["mxadd", false],
])("the test filter %s takes m.add: %s", (filter, matches) => expect(matchesFilter("m.add", filter)).toBe(matches));
