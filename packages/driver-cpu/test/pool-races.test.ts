import { mkdtempSync, rmSync } from "node:fs";
import { machine, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runProcess, succeed } from "../../../test/support/run-process.ts";

// RT_POOL_ROUNDS asks for a longer run.
test("ThreadSanitizer finds no race in the pool", { timeout: 0 }, async () => {
  const folder = mkdtempSync(join(tmpdir(), "rt-pool-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const program = join(folder, "pool-races");
  const sources = ["../test/pool-races.cc", "run/placement.cc", "run/pool.cc", "platform/threads_linux.cc"];
  await succeed(
    [
      process.env.CXX ?? "c++",
      "-std=c++20",
      "-g1",
      "-fsanitize=thread",
      "-I.",
      "-I../../base/include",
      ...sources,
      "-o",
      program,
    ],
    {
      cwd: join(import.meta.dirname, "../native"),
    },
  );

  // Older sanitizers cannot cope with the address randomization of newer kernels. Some containers forbid turning it off.
  const fixedAddresses = ["setarch", machine(), "-R"];
  const canFix = await succeed([...fixedAddresses, "true"]).then(
    () => true,
    () => false,
  );
  const command = [...(canFix ? fixedAddresses : []), program, process.env.RT_POOL_ROUNDS ?? "300"];
  const { status, stdout, stderr } = await runProcess(command, {
    env: { TSAN_OPTIONS: "atexit_sleep_ms=0" },
    seconds: 3600,
  });
  expect([status, stderr]).toEqual([0, ""]);
  expect(Number(stdout)).toBeGreaterThan(0);
});
