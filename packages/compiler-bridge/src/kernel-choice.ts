// Whether a model gets rt's own kernels, and in which precision.
import { MIN_KERNEL_CAPABILITY } from "./cuda-kernels.ts";
import type { CompileOptions, Precision } from "./options.ts";
import type { ResolvedTargets } from "./targets.ts";

export interface KernelChoice {
  readonly kernels: boolean;
  readonly target?: "cpu" | "cuda";
  readonly precision: Precision;
  readonly notes: readonly string[];
}

export function chooseKernels(
  { cpuOnly, cudaArchitecture }: ResolvedTargets,
  { kernels = true, precision = "f32" }: Pick<CompileOptions, "kernels" | "precision">,
): KernelChoice {
  const none = { kernels: false, precision: "f32", notes: [] } as const;
  if (kernels && cpuOnly)
    return { kernels, target: "cpu", precision: precision === "bf16" ? "bf16" : "f32", notes: [] };
  if (!kernels || cudaArchitecture === undefined) return none;
  if (Number(/^sm_(\d+)/.exec(cudaArchitecture)?.[1]) >= MIN_KERNEL_CAPABILITY) {
    return { kernels, target: "cuda", precision, notes: [] };
  }
  const needed = `rt's kernels need the target sm_${MIN_KERNEL_CAPABILITY} or later`;
  return {
    ...none,
    notes: [`${needed}, so the module for ${cudaArchitecture} has the compiler's own, which are slower`],
  };
}
