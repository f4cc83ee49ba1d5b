import type { Worker } from "node:worker_threads";
import { RtError } from "@rt/base";
import { requireViews, type Slot } from "@rt/base/internal";
import type { ExecutableSource } from "@rt/hal/driver";
import { Module } from "@rt/vm";
import { describeKernels, SET_CONSTANTS } from "./format.ts";
import { vmvxAddon } from "./native.ts";
import { startWorker } from "./threads.ts";

/** All CPU devices of this Node environment share it. */
const pool = vmvxAddon.createPool();
let firstWorker: Worker | undefined;

/** The limit on `replacements` ends the attempts where no worker can start. */
function ensureWorker(replacements: number = 3): void {
  if (firstWorker) return;
  vmvxAddon.expectWorker(pool);
  firstWorker = startWorker(pool);
  firstWorker?.on("exit", () => {
    firstWorker = undefined;
    if (replacements > 0) ensureWorker(replacements - 1);
  });
}

function kernelNamesOf({ data, constants }: ExecutableSource): string[] {
  using module = Module.copy(data.bytes, { label: "a vmvx executable" });
  const takesConstants = module.exports.some(({ name }) => name === SET_CONSTANTS);
  if (takesConstants !== constants.length > 0) {
    const expected = takesConstants ? "constants" : "no constants";
    throw new RtError("INVALID_ARGUMENT", `the vmvx executable takes ${expected}, but got ${constants.length}`);
  }
  return describeKernels(module).map(({ name }) => name);
}

export function loadVmvx(device: Slot, source: ExecutableSource, slot: Slot): void {
  requireViews("a vmvx kernel", "compile the module for llvm-cpu");
  try {
    ensureWorker();
    const names = kernelNamesOf(source).map((name) => `${name.replaceAll("\0", "?")}\0`);
    vmvxAddon.loadVmvx(slot.id, device.id, pool, source.data.bytes, source.constants, names.join(""));
  } finally {
    // A file that was cut short reads as zeros, and is the better explanation.
    source.data.native?.owner.checkIntact();
  }
}
