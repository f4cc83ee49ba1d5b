import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type Outcome, RT, runProcessSync } from "../support/run-process.ts";

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "rt-compiler-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function rt(cwd: string, args: readonly string[], input?: string): Outcome {
  return runProcessSync([RT, ...args], { cwd, input });
}
