import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { buildStandin } from "../../hip-standin/build.ts";
import { readStandinLog, type StandinLog } from "../../hip-standin/log.ts";
import { type Outcome, runProcess, type RunOptions } from "../../support/run-process.ts";
import { sanitizerSettings, type Variant } from "../../support/sanitizers.ts";

export interface StandinOutcome extends Outcome {
  readonly log: StandinLog;
}

export interface StandinOptions extends RunOptions {
  /** Uses the sanitized builds of the stand-in and of every addon. */
  readonly variant?: Variant;
}

/** Runs a command that takes `--hip_dylib_path`. */
export async function runOnStandin(command: readonly string[], options: StandinOptions = {}): Promise<StandinOutcome> {
  const { variant = "plain" } = options;
  const library = await buildStandin(variant);
  const folder = mkdtempSync(join(tmpdir(), "rt-standin-"));
  const path = join(folder, "log");
  try {
    const env = { HIP_STANDIN_LOG: path, ...sanitizerSettings(variant), ...options.env };
    const outcome = await runProcess([...command, `--hip_dylib_path=${library}`], { ...options, env });
    return { ...outcome, log: readStandinLog(path) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The command that runs a script of this folder. */
export function script(name: string, ...args: string[]): string[] {
  return [process.execPath, "--expose-gc", join(import.meta.dirname, name), ...args];
}

/** It ended well, broke no rule of HIP's, leaked nothing, and left its thread's current device alone. */
export function expectClean({ status, output, log }: StandinOutcome, what: string = ""): void {
  const summary = { status, violations: log.violations, leaks: log.live, currentDevice: log.exit?.currentDevice };
  expect(summary, `${what}\n${output}`).toEqual({ status: 0, violations: [], leaks: {}, currentDevice: 0 });
  expect(output).not.toMatch(/Sanitizer/);
}
