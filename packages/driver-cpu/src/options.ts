import type { OptionSpec } from "@rt/hal/driver";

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

export const MAX_THREADS = 64;
export const DEFAULT_SPIN_MICROSECONDS = 100;

type Spec<Type> = OptionSpec & { readonly type: Type };

export const CPU_OPTIONS: {
  readonly denormals: Spec<"string">;
  readonly executable_plugin: Spec<"strings">;
} & Record<Extract<keyof CpuOptions, `task_${string}`>, Spec<"integer">> = {
  denormals: {
    type: "string",
    choices: ["flush", "keep"],
    help: "What CPU kernels do with denormal floats. They flush by default.",
  },
  executable_plugin: { type: "strings", help: "A library with functions that CPU kernels import." },
  task_topology_group_count: {
    type: "integer",
    maximum: MAX_THREADS,
    help: "The threads of local-task. With 0 it has one for each usable core.",
  },
  task_topology_max_group_count: {
    type: "integer",
    minimum: 1,
    help: "The most threads that local-task picks by itself.",
  },
  task_worker_spin_us: {
    type: "integer",
    maximum: 1_000_000,
    help: "How long an idle thread looks for work before it sleeps.",
  },
};
