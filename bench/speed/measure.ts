// Times one workload on rt and on IREE, in turns, through tools that take the same flags.
import { execFileSync } from "node:child_process";

export interface Workload {
  /** Where the files that the flags name are. */
  readonly folder: string;
  /** As `iree-run-module` takes them, with the expected outputs. */
  readonly flags: readonly string[];
}

/** The commands of one runtime, each a program and its first arguments. */
export interface Tools {
  readonly run: readonly string[];
  readonly benchmark: readonly string[];
}

export interface Contender {
  readonly tools: Tools;
  readonly flags: readonly string[];
}

export interface Effort {
  readonly rounds: number;
  readonly seconds: number;
}

/** The median of the rounds, and their range, in microseconds for a call. */
export interface Figure {
  readonly median: number;
  readonly least: number;
  readonly most: number;
  readonly rounds: readonly number[];
}

export interface Timing {
  readonly wall: Figure;
  /** Of the whole process. */
  readonly cpu: Figure;
}

/** A tool that hangs then fails the benchmark by name. */
const LONGEST_RUN_MS = 120_000;
const MICROSECONDS: Readonly<Record<string, number>> = { ns: 1e-3, us: 1, ms: 1e3, s: 1e6 };

export function figureOf(samples: readonly number[]): Figure {
  const sorted = samples.toSorted((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  return { median, least: sorted[0], most: sorted[sorted.length - 1], rounds: samples };
}

/** Round by round, since a shared machine's speed drifts. */
export function ratioOf(first: Figure, second: Figure): Figure {
  return figureOf(first.rounds.map((value, round) => value / second.rounds[round]));
}

function execute([program, ...args]: readonly string[], workload: Workload): string {
  const limits = { timeout: LONGEST_RUN_MS, maxBuffer: 1 << 28 };
  return execFileSync(program, args, { cwd: workload.folder, encoding: "utf8", stdio: "pipe", ...limits });
}

function checkAnswers({ tools, flags }: Contender, workload: Workload): void {
  const output = execute([...tools.run, ...workload.flags, ...flags], workload);
  if (!output.includes("[SUCCESS]"))
    throw new Error(`${tools.run.join(" ")} gave a wrong answer:\n${output.slice(-500)}`);
}

function timeOnce({ tools, flags }: Contender, workload: Workload, seconds: number): [wall: number, cpu: number] {
  const inputs = workload.flags.filter((flag) => !/^--(expected_|equality_mode)/.test(flag));
  const timing = [
    `--benchmark_min_time=${seconds}s`,
    `--benchmark_min_warmup_time=${seconds / 2}`,
    "--benchmark_format=json",
  ];
  const output = execute([...tools.benchmark, ...inputs, ...flags, ...timing], workload);
  const [result] = JSON.parse(output).benchmarks as { real_time: number; cpu_time: number; time_unit: string }[];
  return [result.real_time * MICROSECONDS[result.time_unit], result.cpu_time * MICROSECONDS[result.time_unit]];
}

/** Checks each contender's answers, then times them in turns, so that a busy moment does not fall on one alone. */
export function compare(contenders: readonly Contender[], workload: Workload, effort: Effort): Timing[] {
  for (const contender of contenders) checkAnswers(contender, workload);
  const rounds = Array.from({ length: effort.rounds }, () =>
    contenders.map((contender) => timeOnce(contender, workload, effort.seconds)),
  );
  return contenders.map((_, index) => ({
    wall: figureOf(rounds.map((round) => round[index][0])),
    cpu: figureOf(rounds.map((round) => round[index][1])),
  }));
}
