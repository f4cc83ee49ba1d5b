// Writes jobs for the runner, which calls kernels without a module or a device.
import { join } from "node:path";
import { floatBits, type Kernel, type ScalarName, type TensorName } from "@rt/kernels/internal";

export interface Job<K extends Kernel = Kernel> {
  readonly kernel: K;
  /** Those that are left out are 0. */
  readonly scalars: Partial<Record<ScalarName<K>, number>>;
  /** In elements. */
  readonly lengths: Partial<Record<TensorName<K>, number>>;
  readonly groups: number;
  readonly threads: number;
}

/** `variant` is one of `tools/build-variants`. */
export function runnerPath(variant?: string): string {
  return join(import.meta.dirname, "..", variant ? `build-${variant}` : "build", "rt_kernel_runner");
}

/** For a check, the contents of each tensor follow. */
export function encodeJob({ kernel, scalars, lengths, groups, threads }: Job): Buffer {
  const unknown = Object.keys(scalars).find((name) => !kernel.scalars.includes(name));
  if (unknown) throw new Error(`${kernel.symbol} has no scalar ${unknown}`);
  const words = [groups, threads, kernel.tensors.length, kernel.scalars.length];
  for (const name of kernel.scalars) {
    const value = scalars[name] ?? 0;
    words.push(kernel.floats.includes(name) ? floatBits(value) : value);
  }
  for (const { name, type } of kernel.tensors) {
    const elementBytes = Number(type.slice(1)) / 8;
    words.push(elementBytes, elementBytes * (lengths[name] ?? 0));
  }
  const symbol = Buffer.from(kernel.symbol.padEnd(64, "\0"));
  return Buffer.concat([symbol, new Uint8Array(BigInt64Array.from(words, BigInt).buffer)]);
}
