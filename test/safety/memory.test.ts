import { describe, expect, test } from "vitest";
import { passed, runProgram } from "./support.ts";

describe.each(["local-task", "local-sync"])("each failed allocation on %s", (device) => {
  test.each(["calls", "queued", "stateful", "loading"])("in %s is an error that leaks nothing", async (scenario) => {
    expect(await runProgram("allocation-failures", [scenario, device])).toEqual(passed("ok"));
  });
});

describe("memory is flat over a million", () => {
  test.each([
    ["calls whose results are disposed", "disposed"],
    ["calls whose results are forgotten, in a loop that never yields", "forgotten"],
    ["awaited calls whose results are forgotten", "forgottenAwaited"],
    ["steps of a host loop", "hostLoop"],
    ["steps of a host loop that never waits", "hostLoopThatNeverWaits"],
  ])("%s", { timeout: 600_000 }, async (_title, scenario) => {
    expect(await runProgram("flat-memory", [scenario, 1_000_000], 590)).toEqual(passed("ok"));
  });
});

test.each([
  ["large forgotten results do not pile up", "forgottenLarge"],
  ["the pools of forgotten models do not pile up", "forgottenModels"],
  ["a result does not keep the pool of its disposed model", "resultOfDisposedModel"],
])("%s", async (_title, scenario) => {
  expect(await runProgram("flat-memory", [scenario])).toEqual(passed("ok"));
});
