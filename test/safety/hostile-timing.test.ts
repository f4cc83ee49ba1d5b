import { join } from "node:path";
import { expect, test } from "vitest";
import { passed, runProgram, scratch } from "./support.ts";

test.each([
  ["workers are terminated in the middle of calls", "terminateWorkers"],
  ["several workers make many calls at once", "severalWorkers"],
  ["concurrent calls on a model with state keep their order", "statefulCallsKeepTheirOrder"],
  ["an input's memory is changed, resized or transferred", "inputChanges"],
  ["a mapped file is cut short", "fileCutShort", join(scratch, "cut.irpa")],
  ["signals and timeouts stop calls on local-task", "stopping", "local-task"],
  ["signals and timeouts stop calls on local-sync", "stopping", "local-sync"],
  ["one signal serves many calls", "oneSignalForManyCalls"],
  ["a wait that only the waiter could end throws", "waitThatCannotEnd"],
  ["an idle model uses no CPU and lets Node end", "idle"],
])("%s", async (_title, ...args) => {
  expect(await runProgram("hostile-timing", args)).toEqual(passed("ok"));
});

test("process.exit() in the middle of calls gives its own code", async () => {
  expect(await runProgram("hostile-timing", ["exit", "exit"])).toEqual({ status: 7, stdout: "", stderr: "" });
});

test("an uncaught exception in the middle of calls is reported as Node does", async () => {
  const { status, stderr } = await runProgram("hostile-timing", ["exit", "throw"]);
  expect(stderr).toContain("the application's own mistake");
  expect(status).toBe(1);
});
