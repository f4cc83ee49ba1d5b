export type Preset = "default" | "fast";

/** One set of flags to try. */
export interface Attempt {
  readonly description: string;
  readonly flags: readonly string[];
}

/** Left alone, the compiler turns f64 into f32, in a function's signature too. */
export const COMMON_FLAGS: readonly string[] = ["--iree-input-demote-f64-to-f32=false"];

const DEFAULT: Attempt = { description: "the default flags", flags: [] };

const FAST: Attempt = {
  description: "the fast preset",
  flags: [
    "--iree-opt-level=O3",
    "--iree-opt-experimental-early-data-tiling",
    "--iree-global-opt-use-im2col-for-convs",
    // Fused kernels keep their tiles on the stack. rt gives a kernel 8 MiB of it.
    "--iree-llvmcpu-stack-allocation-limit=1048576",
    // O3 would drop the checks of shapes and indices.
    "--iree-opt-strip-assertions=false",
  ],
};

/** What to try, in order, until the compiler succeeds. */
export function attemptsFor(preset: Preset): readonly Attempt[] {
  return preset === "fast" ? [FAST, DEFAULT] : [DEFAULT];
}
