// A vmvx executable is a VM module that exports one function for each kernel.
import { RtError } from "@rt/base";
import type { Module } from "@rt/vm";

/** Takes the executable's constants, where it has any. */
export const SET_CONSTANTS = "__set_constants";

/** Local memory, constants and bindings, then the workgroup's id, size and count. */
const KERNEL_SIGNATURE = "rrriiiiiiiii_v";
const NOT_KERNELS = [SET_CONSTANTS, "__init", "__deinit"];

export interface KernelInfo {
  readonly name: string;
  readonly localMemoryBytes: number;
}

/** In the order of their ordinals. */
export function describeKernels(module: Module): KernelInfo[] {
  const entries = module.exports.filter(({ name }) => !NOT_KERNELS.includes(name));
  return entries.map(({ name, signature, attributes }) => {
    if (signature !== KERNEL_SIGNATURE) {
      const message = `the vmvx kernel ${name} has the signature ${signature}, but rt calls ${KERNEL_SIGNATURE}`;
      throw new RtError("INCOMPATIBLE", `${message}; compile it with a 3.x release, or update rt`);
    }
    return { name, localMemoryBytes: Number(attributes.local_memory) >>> 0 };
  });
}
