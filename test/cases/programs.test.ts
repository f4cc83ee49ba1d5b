import { readdirSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "@rt/compiler-bridge";
import { expect, test } from "vitest";
import { ROOT, runProcess } from "../support/run-process.ts";
import { compilerPath } from "../support/toolchain.ts";

const PROGRAMS = join(import.meta.dirname, "programs");
const SECONDS = 1200;

test.for(["local-sync", "local-task"])("every program gives its known answer on %s", { timeout: SECONDS * 1000 }, async (device) => {
  const flags = [`--compile=${await compilerPath()}`, `--device=${device}`, `--cache=${join(cacheFolder(), "cases")}`];
  const command = [process.execPath, join(import.meta.dirname, "run.mjs"), ...flags, PROGRAMS];
  const { output } = await runProcess(command, { cwd: ROOT, seconds: SECONDS });
  expect(output).toBe(`${readdirSync(PROGRAMS).length} passed, 0 failed, 0 rejected by the compiler\n`);
});
