import { join } from "node:path";
import { type External, invalidArgument, loadAddon } from "@rt/base/internal";

/** Loads the addon. Gives the `rt_kernels` table of each instruction set that this processor has, slowest first. */
export function cpuInstructionSets(): Readonly<Record<string, External>> {
  return loadAddon(join(import.meta.dirname, ".."), "rt_kernels");
}

/** The table of the fastest set, or of the one that RT_INSTRUCTION_SET names. */
export function loadCpuKernels(): External {
  const sets = cpuInstructionSets();
  const names = Object.keys(sets);
  const name = process.env.RT_INSTRUCTION_SET || names[names.length - 1];
  if (names.includes(name)) return sets[name];
  throw invalidArgument("RT_INSTRUCTION_SET", `one that this processor has: ${names.join(", ")}`, name);
}
