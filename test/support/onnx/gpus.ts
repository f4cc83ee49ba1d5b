// With RT_TEST_GPU_FOLDER, each model that a test runs is compiled for GPUs too. The module for CUDA is kept there with the
// CPU's answers, for the step `recorded` of test/gpu/nvidia.
import { copyFileSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serialize } from "node:v8";
import { compile, type CompileOptions } from "@rt/compiler-bridge";
import { expect } from "vitest";

/** Gives what records a call. */
export async function compileForGpus(
  source: string | Uint8Array,
  given: CompileOptions,
): Promise<((call: object) => void) | undefined> {
  const parent = process.env.RT_TEST_GPU_FOLDER;
  if (!parent || given.target || given.precision || given.kernels === false) return undefined;
  const options = { ...given, progress: false, onWarning: () => {} } as const;
  (await compile(source, { ...options, target: "hip:gfx942" })).dispose();
  using compiled = await compile(source, { ...options, target: "cuda:sm_80" });

  mkdirSync(join(parent, "recorded"), { recursive: true });
  const title = expect.getState().currentTestName?.replace(/\W+/g, "_").slice(0, 60) ?? "cases";
  const folder = mkdtempSync(join(parent, "recorded", `${title}-`));
  copyFileSync(compiled.path, join(folder, "model.vmfb"));
  for (const path of compiled.parameters.model ?? []) copyFileSync(path, join(folder, "model.irpa"));
  const calls: object[] = [];
  return (call) => writeFileSync(join(folder, "calls.bin"), serialize((calls.push(call), calls)));
}
