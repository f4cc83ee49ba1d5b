import { expect, test } from "vitest";
import { passed, runProgram } from "./support.ts";

test.each([
  ["a buffer outlives its device", "bufferOutlivesDevice"],
  ["a module's __deinit runs after its bytes were disposed", "moduleOutlivesItsBytes"],
  ["a queued deallocation races with its work and its buffer's release", "deallocationRacesWithItsWork"],
  ["a failure on 8 devices has work queued behind it", "failureWithWorkBehindIt"],
  ["a failure says what, where and why", "failureSaysWhatWhereAndWhy"],
])("%s", async (_title, scenario) => {
  expect(await runProgram("reported-crashes", [scenario])).toEqual(passed("ok"));
});
