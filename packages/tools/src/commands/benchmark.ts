import { RtError } from "@rt/base";
import { parseFilter } from "../benchmark/filter.ts";
import { BENCHMARK_FLAGS, FOREIGN_BENCHMARK_FLAGS } from "../benchmark/flags.ts";
import { parseMinimumTime } from "../benchmark/measure.ts";
import { benchmarkName } from "../benchmark/rows.ts";
import { runBenchmarks } from "../benchmark/runner.ts";
import { Workloads } from "../benchmark/workloads.ts";
import { FOREIGN_FLAGS } from "../flags/foreign.ts";
import { formatHelp } from "../flags/help.ts";
import { flagsFromEnvironment, parseFlags } from "../flags/parse.ts";
import type { FlagSpecs } from "../flags/spec.ts";
import { INPUT_FLAGS, RESULT_FLAGS } from "../flags/tables.ts";
import { processResults } from "../run/results.ts";
import { driverFlags } from "../session/devices.ts";
import { findEntry } from "../session/functions.ts";
import { SESSION_FLAGS, withSession } from "../session/session.ts";
import { readResults } from "../session/transfer.ts";
import { note, print, printError } from "../terminal.ts";

const USAGE = `rt benchmark --module=MODEL.vmfb [--function=NAME] [--input=VALUE]...

Times the functions of a module, and reports as Google Benchmark does. It stands in for iree-benchmark-module.`;

const FLAGS = { ...BENCHMARK_FLAGS, ...INPUT_FLAGS, ...RESULT_FLAGS, ...SESSION_FLAGS } as const satisfies FlagSpecs;
const FOREIGN = [...FOREIGN_FLAGS, ...FOREIGN_BENCHMARK_FLAGS];

export async function main(args: readonly string[]): Promise<number> {
  const commandLine = [...flagsFromEnvironment(FLAGS, "benchmark_"), ...args];
  const parsed = parseFlags(commandLine, FLAGS, { foreign: FOREIGN, moreFlags: driverFlags, toleratesUnknown: true });
  if (parsed.help) {
    print(formatHelp(USAGE, { ...FLAGS, ...driverFlags() }, FOREIGN));
    return 0;
  }
  const flags = parsed.values;
  const minimumTime = parseMinimumTime(flags.benchmark_min_time);
  const isWanted = parseFilter(flags.benchmark_filter);
  if (flags.enable_output_processing && !flags.function) {
    throw new RtError("INVALID_ARGUMENT", "--enable_output_processing needs --function, to know whose results to take");
  }
  if (flags.dispatch_statistics && (flags.profile || flags.print_device_statistics)) {
    throw new RtError(
      "INVALID_ARGUMENT",
      "--dispatch_statistics cannot go with --profile or --print_device_statistics",
    );
  }
  if (!flags.enable_output_processing && flags.output.length + flags.expected_output.length > 0) {
    note("--output and --expected_output have no effect without --enable_output_processing");
  }
  if (!flags.function && flags.input.length > 0) note("--input has no effect without --function");

  return withSession(parsed, async (session) => {
    const entry = flags.function ? findEntry(session.main, flags.function) : undefined;
    const workloads = session.own(new Workloads(await session.load(), flags));
    const all = entry
      ? [workloads.of(entry, session.makeInputs(entry, flags.input))]
      : workloads.ofExports(session.main);
    const chosen = all.filter((workload) => isWanted(benchmarkName(workload)));
    if (chosen.length === 0) {
      printError(`Failed to match any benchmarks against regex: ${flags.benchmark_filter || "."}\n`);
      if (all.length === 0) note("no export runs without inputs; name one with --function, and give it --input");
      return 0;
    }
    if (flags.benchmark_list_tests) {
      print(chosen.map((workload) => `${benchmarkName(workload)}\n`).join(""));
      return 0;
    }
    if (!(await session.profile(() => runBenchmarks(chosen, minimumTime, flags, session)))) return 1;
    if (!entry || !flags.enable_output_processing) return 0;
    return processResults(readResults(workloads.lastResult, entry.results), entry.results, flags);
  });
}
