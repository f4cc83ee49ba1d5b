import { defineHandle } from "@rt/vm/internal";
import { Ref } from "@rt/vm/kit";
import { HalExecutable } from "../core/executable.ts";

/** Kernels that are loaded on a device. */
export class Executable extends Ref<HalExecutable> {
  /** Their names, by ordinal. */
  get kernels(): readonly string[] {
    return this.target.names;
  }
}

defineHandle(HalExecutable, Executable);
