import { describe, expect, test } from "vitest";
import { RT } from "../support/run-process.ts";
import { VARIANTS } from "../support/sanitizers.ts";
import { flagsFor, TP8_MLP } from "./hip-support/cases.ts";
import { expectClean, runOnStandin, script } from "./hip-support/standin.ts";

const SECONDS = 1200;

describe.each(VARIANTS)("8 devices (%s build)", { timeout: SECONDS * 1000 }, (variant) => {
  const repetitions = process.env.RT_TEST_LARGE ? 1000 : 100;
  const options = { variant, seconds: SECONDS, cwd: TP8_MLP.folder };
  const run = (scenario: string, env = {}) =>
    runOnStandin(script("lifetimes.mjs", scenario, String(repetitions)), { ...options, env });

  test(`${repetitions} benchmark repetitions balance, and memory does not grow`, async () => {
    const flags = [`--benchmark_repetitions=${repetitions}`, "--benchmark_min_time=1x", "--print_statistics"];
    const outcome = await runOnStandin([RT, "benchmark", ...flags, ...(await flagsFor(TP8_MLP))], options);
    expectClean(outcome);
    const { launches, peak } = outcome.log;
    expect(launches.filter(({ device }) => device === 7).length).toBeGreaterThanOrEqual(2 * repetitions);
    expect(peak["device memory"]).toBeLessThan(90);
    const counts = [...outcome.output.matchAll(/buffers: (\d+) allocated \/ (\d+) freed/g)];
    expect(counts.map(([, allocated, freed]) => Number(allocated) - Number(freed))).toEqual(Array(8).fill(0));
  });

  test.each(["with", "without"])("reused command buffers, %s peer access", async (access) => {
    const outcome = await run("reused command buffers", { HIP_STANDIN_PEERS: access === "with" ? "1" : "0" });
    expectClean(outcome);
    if (access === "with") expect(outcome.log.exit?.calls.hipGraphLaunch).toBeGreaterThan(repetitions);
  });

  test.each(["dealloca racing with its work", "buffers dropped after their device"])("%s", async (scenario) => {
    expectClean(await run(scenario));
  });
});
