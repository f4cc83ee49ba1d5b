import { describe, expect, test } from "vitest";
import { VARIANTS } from "../support/sanitizers.ts";
import { passed, runProgram } from "./support.ts";

describe.each(VARIANTS)("%s", (variant) => {
  test.each([
    ["a buffer outlives its device", "bufferOutlivesDevice"],
    ["queued work holds the last reference to its device", "workOutlivesDevice"],
    ["a module's __deinit runs after its bytes were disposed", "moduleOutlivesItsBytes"],
    ["a queued deallocation races with its work and its buffer's release", "deallocationRacesWithItsWork"],
    ["a deallocation comes while its buffer is in use", "deallocationComesTooEarly"],
    ["a failure on 8 devices has work queued behind it", "failureWithWorkBehindIt"],
    ["a failure says what, where and why", "failureSaysWhatWhereAndWhy"],
  ])("%s", async (_title, scenario) => {
    expect(await runProgram("reported-crashes", [scenario], 110, variant)).toEqual(passed("ok"));
  });
});
