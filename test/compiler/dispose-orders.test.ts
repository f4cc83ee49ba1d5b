import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runProcess } from "../support/run-process.ts";
import { sanitizerSettings, VARIANTS } from "../support/sanitizers.ts";
import { compilerPath } from "../support/toolchain.ts";

const SCRIPT = [process.execPath, "--expose-gc", join(import.meta.dirname, "dispose-orders.cjs")];

beforeAll(() => compilerPath());

test("session, invocation, output, module and context can be disposed in many orders", async () => {
  expect(await runProcess([...SCRIPT, "7"])).toMatchObject({ status: 0, output: "18 orders\n" });
});

test.runIf(VARIANTS.includes("asan"))("every order is clean under AddressSanitizer", { timeout: 900_000 }, async () => {
  const outcome = await runProcess(SCRIPT, { env: sanitizerSettings("asan"), seconds: 850 });
  expect(outcome).toMatchObject({ status: 0, output: "120 orders\n" });
});
