import { invalidArgument } from "@rt/base/internal";
import type { DeviceOptions } from "@rt/hal/internal";

/** The options of the CPU devices, by the names of their command-line flags. */
export type CpuOptions = {
  /** Kernels treat denormal numbers as zero unless this is `"keep"`. */
  readonly denormals?: "flush" | "keep";
  /** Files with the functions that kernels import, one path on each line. The last that has a function provides it. */
  readonly executable_plugin?: string;
  /** How many threads work on a call, the calling one included. 0 follows the machine. */
  readonly task_topology_group_count?: number;
  /** The most threads to use where the count follows the machine. */
  readonly task_topology_max_group_count?: number;
  /** How long a worker with nothing to do stays awake, in microseconds. */
  readonly task_worker_spin_us?: number;
};

const MOST_THREADS = 64;
const DEFAULT_SPIN_MICROSECONDS = 100;
const MOST_SPIN_MICROSECONDS = 1_000_000;

function wholeNumber(options: DeviceOptions, name: keyof CpuOptions, least: number, most: number): number | undefined {
  const given = options[name];
  if (given === undefined) return undefined;
  const value = typeof given === "string" && /^\d+$/.test(given) ? Number(given) : given;
  if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
  const range = most === Infinity ? `from ${least}` : `from ${least} to ${most}`;
  throw invalidArgument(name, `a whole number ${range}`, given);
}

export function threadCount(options: DeviceOptions, machineThreads: number): number {
  const exact = wholeNumber(options, "task_topology_group_count", 0, MOST_THREADS);
  const most = wholeNumber(options, "task_topology_max_group_count", 1, Infinity) ?? MOST_THREADS;
  return exact || Math.min(machineThreads, most, MOST_THREADS);
}

export function spinNanoseconds(options: DeviceOptions): number {
  return 1000 * (wholeNumber(options, "task_worker_spin_us", 0, MOST_SPIN_MICROSECONDS) ?? DEFAULT_SPIN_MICROSECONDS);
}

export function keepsDenormals({ denormals = "flush" }: DeviceOptions): boolean {
  if (denormals !== "flush" && denormals !== "keep") throw invalidArgument("denormals", '"flush" or "keep"', denormals);
  return denormals === "keep";
}

export function pluginPaths({ executable_plugin: paths = "" }: DeviceOptions): string[] {
  if (typeof paths !== "string") throw invalidArgument("executable_plugin", "a path, or one on each line", paths);
  return paths.split("\n").filter((path) => path !== "");
}
