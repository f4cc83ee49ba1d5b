import { toRtError } from "@rt/base/internal";
import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { isatty } from "node:tty";
import { saveFile } from "../files.ts";
import { print, printError } from "../terminal.ts";
import { type ConsoleStyle, formatConsole } from "./console-format.ts";
import { formatCsv, formatJson } from "./data-formats.ts";
import type { BenchmarkFlags } from "./flags.ts";
import { describeHost, formatHost, parseContextPairs } from "./host.ts";
import { aggregateRows, type Row } from "./rows.ts";

function wantsColor(setting: string): boolean {
  if (setting !== "auto") return /^(1|t|true|y|yes|on)$/i.test(setting);
  return isatty(1) && process.env.TERM !== "dumb" && !process.env.NO_COLOR;
}

/** So that a long run does not end with nowhere to put its results. */
function checkWritable(path: string): void {
  try {
    accessSync(existsSync(path) ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw toRtError(error).withContext(`while checking --benchmark_out=${path}`);
  }
}

/** Sends results to standard output and to the file of --benchmark_out. */
export class Report {
  private readonly host = describeHost();
  private readonly pairs: Record<string, string>;
  private readonly displayed: Row[] = [];
  private readonly saved: Row[] = [];
  /** The console shows each benchmark as it ends, unless the width of its names is still unknown. */
  private readonly isLive: boolean;

  constructor(
    private readonly flags: BenchmarkFlags,
    private readonly names: readonly string[],
  ) {
    this.pairs = parseContextPairs(flags.benchmark_context);
    this.isLive = flags.benchmark_format === "console" && !flags.dispatch_statistics;
    if (flags.benchmark_out) checkWritable(flags.benchmark_out);
    if (flags.benchmark_format !== "json") printError(formatHost(this.host, this.pairs));
  }

  add(repetitions: readonly Row[], kernels: readonly Row[]): void {
    const { benchmark_report_aggregates_only: everywhere, benchmark_display_aggregates_only: onDisplay } = this.flags;
    const aggregates = aggregateRows(repetitions);
    const pick = (aggregatesOnly: boolean): Row[] => {
      return [...(aggregatesOnly && aggregates.length > 0 ? [] : repetitions), ...aggregates, ...kernels];
    };
    const shown = pick(everywhere || onDisplay);
    if (this.isLive) print(formatConsole(shown, this.style(true), this.displayed.at(-1)));
    this.displayed.push(...shown);
    this.saved.push(...pick(everywhere));
  }

  finish(): void {
    const { benchmark_format: format, benchmark_out: path, benchmark_out_format: fileFormat } = this.flags;
    if (!this.isLive) print(this.format(format, this.displayed, true));
    if (!path) return;
    const preamble = fileFormat === "json" ? "" : formatHost(this.host, this.pairs);
    saveFile(path, [preamble, this.format(fileFormat, this.saved, false)]);
  }

  private format(format: string, rows: readonly Row[], isDisplay: boolean): string {
    if (format === "json") return formatJson({ ...this.host, ...this.pairs }, rows);
    return format === "csv" ? formatCsv(rows) : formatConsole(rows, this.style(isDisplay));
  }

  private style(isDisplay: boolean): ConsoleStyle {
    const suffix = this.flags.benchmark_repetitions > 1 ? "_median" : "";
    const names = [...this.names.map((name) => name + suffix), ...this.displayed.map((row) => row.runName)];
    return {
      nameWidth: names.reduce((widest, name) => Math.max(widest, name.length), 10),
      tabular: this.flags.benchmark_counters_tabular,
      color: isDisplay && wantsColor(this.flags.benchmark_color),
    };
  }
}
