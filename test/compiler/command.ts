import { spawnSync, type SpawnSyncReturns } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { RT } from "../support/run-process.ts";

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "rt-compiler-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function rt(cwd: string, args: readonly string[], input?: string): SpawnSyncReturns<string> {
  return spawnSync(RT, args, { cwd, input, encoding: "utf8" });
}
