import { describe, expect, test } from "vitest";
import { type Variant, VARIANTS } from "../support/sanitizers.ts";
import { compileForHip, TP8_MLP } from "./hip-support/cases.ts";
import { expectClean, runOnStandin, script, type StandinOutcome } from "./hip-support/standin.ts";

/** A failure of these leaves something unreleased, or the wrong device current, whatever the driver does. */
const UNRECOVERABLE = /Destroy|Free|Unload|hipSetDevice|hipGetDevice$/;

async function callModel(
  env: Record<string, string>,
  flags: string[] = [],
  variant?: Variant,
): Promise<StandinOutcome> {
  const command = script("calls.mjs", await compileForHip(TP8_MLP), ...flags);
  const outcome = await runOnStandin(command, { env, variant, cwd: TP8_MLP.folder });
  expectClean(outcome, JSON.stringify(env));
  return outcome;
}

const linesOf = ({ stdout }: StandinOutcome): string[] => stdout.trim().split("\n");

test("a kernel's fault fails the call with HIP's error, and later calls too", async () => {
  const lines = linesOf(await callModel({ HIP_STANDIN_FAULTS: "kernel:20=700" }));
  expect(lines).toEqual(["ok", ...Array(3).fill(expect.stringContaining("hipErrorIllegalAddress"))]);
});

test("with hip_launch_blocking, the error names the kernel", async () => {
  const outcome = await callModel({ HIP_STANDIN_FAULTS: "kernel:1=700" }, ["--hip_launch_blocking"]);
  expect(linesOf(outcome)[0]).toContain("hipErrorIllegalAddress");
  expect(linesOf(outcome)[0]).toContain(outcome.log.launches[0].kernel);
});

test("a launch that HIP refuses fails one call and names the kernel", async () => {
  const [first, ...later] = linesOf(await callModel({ HIP_STANDIN_FAULTS: "hipModuleLaunchKernel:1=9" }));
  expect(first).toContain("hipErrorInvalidConfiguration");
  expect(first).toMatch(/main_dispatch_\d/);
  expect(later).toEqual(["ok", "ok", "ok"]);
});

test("a device with too little memory fails with RESOURCE_EXHAUSTED", async () => {
  const [first] = linesOf(await callModel({ HIP_STANDIN_FAULTS: "hipMalloc:12+=2" }));
  expect(first).toMatch(/^RESOURCE_EXHAUSTED: .*hipErrorOutOfMemory/);
});

test("no device, too few devices and another architecture are each a clear error", async () => {
  expect((await callModel({ HIP_STANDIN_DEVICES: "0" })).stdout).toMatch(/^UNAVAILABLE: .*hipErrorNoDevice/);
  expect((await callModel({ HIP_STANDIN_DEVICES: "2" })).stdout).toMatch(/^NOT_FOUND: .*hip:\/\/2/);
  expect((await callModel({ HIP_STANDIN_ARCHITECTURE: "gfx1100" })).stdout).toMatch(/^INCOMPATIBLE: .*gfx942.*gfx1100/);
});

async function expectSurvives(fault: string, variant?: Variant): Promise<StandinOutcome> {
  const outcome = await callModel({ HIP_STANDIN_FAULTS: `${fault}=999` }, [], variant);
  for (const line of linesOf(outcome)) expect(line, fault).toMatch(/^ok$|hipErrorUnknown/);
  return outcome;
}

test.each(["hipStreamCreateWithFlags:5", "hipEventRecord:12", "hipGraphInstantiate:1", "copy:40"])(
  "a failure of %s is reported or worked around",
  async (fault) => expect((await expectSurvives(fault)).log.faults).toHaveLength(1),
);

// Some 70 processes for each build.
describe.runIf(process.env.RT_TEST_LARGE).each(VARIANTS)("the %s build", (variant) => {
  test("survives the first, a middle and the last call of each function failing", { timeout: 3_600_000 }, async () => {
    const { log } = await callModel({}, [], variant);
    const sites = Object.entries(log.exit?.calls ?? {}).filter(([site]) => !UNRECOVERABLE.test(site));
    expect(sites.length).toBeGreaterThan(15);
    for (const [site, count] of sites) {
      for (const occurrence of new Set([1, Math.ceil(count / 2), count]))
        await expectSurvives(`${site}:${occurrence}`, variant);
    }
  });
});
