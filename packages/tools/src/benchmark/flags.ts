import type { FlagValues, ForeignFlags } from "../flags/spec.ts";

export const BENCHMARK_FLAGS = {
  function: { type: "string", help: "The function to time. Without it, every export that takes no input is timed." },
  batch_size: {
    type: "integer",
    default: 1,
    minimum: 1,
    help: `For an asynchronous function, the calls in a batch. For any other, the iterations that one call counts as,
which must match the compiler's --iree-hal-benchmark-dispatch-repeat-count.`,
  },
  batch_concurrency: {
    type: "integer",
    default: 1,
    minimum: 1,
    help: "How many calls of an asynchronous function's batch are in flight at once.",
  },
  time_unit: { type: "string", choices: ["ns", "us", "ms", "s"], help: "The unit of the times." },
  dispatch_statistics: { type: "boolean", help: "Adds a row for each kernel, from a further run under the profiler." },
  enable_output_processing: { type: "boolean", help: "Prints, writes or checks the results of the last call." },
  benchmark_list_tests: { type: "boolean", help: "Lists the benchmarks and runs none." },
  benchmark_filter: {
    type: "string",
    help: "A regular expression that picks benchmarks, or after a - leaves them out.",
  },
  benchmark_min_time: { type: "string", default: "0.5s", help: "Seconds, as in 2s, or iterations, as in 100x." },
  benchmark_min_warmup_time: { type: "number", default: 0, minimum: 0, help: "Seconds to run before timing." },
  benchmark_repetitions: {
    type: "integer",
    default: 1,
    minimum: 1,
    help: "How often to measure. From 2, the mean, median, standard deviation and its ratio to the mean follow.",
  },
  benchmark_dry_run: { type: "boolean", help: "Runs one iteration of each benchmark." },
  benchmark_enable_random_interleaving: { type: "boolean", help: "Shuffles the repetitions of all benchmarks." },
  benchmark_report_aggregates_only: { type: "boolean", help: "Leaves single repetitions out of all output." },
  benchmark_display_aggregates_only: { type: "boolean", help: "Leaves single repetitions out of standard output." },
  benchmark_format: {
    type: "string",
    default: "console",
    choices: ["console", "json", "csv"],
    help: "The format of standard output.",
  },
  benchmark_out: { type: "string", help: "A file that gets the results too." },
  benchmark_out_format: {
    type: "string",
    default: "json",
    choices: ["console", "json", "csv"],
    help: "The format of that file.",
  },
  benchmark_color: { type: "string", default: "auto", help: "Whether the console has colour: auto, true or false." },
  benchmark_counters_tabular: { type: "boolean", help: "Gives each counter a column on the console." },
  benchmark_context: { type: "string", help: "Pairs to add to the report's context, as in host=a,build=b." },
} as const;

export type BenchmarkFlags = FlagValues<typeof BENCHMARK_FLAGS>;

export const FOREIGN_BENCHMARK_FLAGS: readonly ForeignFlags[] = [
  { treatment: "noted", reason: "--time_unit sets the unit", defaults: { benchmark_time_unit: undefined } },
  { treatment: "noted", reason: "there is no further logging", defaults: { v: undefined } },
  { treatment: "refused", reason: "rt reads no hardware counters", defaults: { benchmark_perf_counters: "" } },
];
