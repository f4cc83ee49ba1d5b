import type { Isolation } from "@rt/graph/internal";

export type Preset = "default" | "fast";

/** One set of flags to try. */
export interface Attempt {
  readonly description: string;
  readonly flags: readonly string[];
  readonly isolation?: Isolation;
}

const DEFAULT: Attempt = { description: "the default flags", flags: [] };

// No --iree-opt-level: from O2 it fuses transposes into matrix products, which then miss the matrix kernel.
const FAST: Attempt = {
  description: "the fast preset",
  flags: [
    "--iree-opt-experimental-early-data-tiling",
    "--iree-global-opt-use-im2col-for-convs",
    // Fused kernels keep their tiles on the stack. rt gives a kernel 8 MiB of it.
    "--iree-llvmcpu-stack-allocation-limit=1048576",
  ],
};

// The compiler's usual code for a reduction on a GPU often needs a bound on each size.
const PLAIN_REDUCTIONS = ["--iree-codegen-llvmgpu-use-reduction-vector-distribution=false"];

/** For a program that rt wrote, which is valid, and which its user cannot change. */
export const LAST_RESORTS: readonly Attempt[] = [
  { description: "less fusion", flags: PLAIN_REDUCTIONS, isolation: "copied" },
  { description: "no fusion, which is slow", flags: PLAIN_REDUCTIONS, isolation: "all" },
];

/** What to try, in order, until the compiler succeeds. */
export function attemptsFor(preset: Preset): readonly Attempt[] {
  return preset === "fast" ? [FAST, DEFAULT] : [DEFAULT];
}
