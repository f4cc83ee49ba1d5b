import { describe, test } from "vitest";
import { hasMpirun, mpirun, rankScript } from "./mpirun.ts";

describe.skipIf(!hasMpirun).concurrent("the job ends with an error when a rank", () => {
  test.for<[way: string, message: RegExp, env?: Record<string, string>]>([
    ["throws", /this rank cannot go on/],
    ["is-killed", /signal 9/],
    ["exits-early", /rank 1 exited before its part in all_reduce \(sum\) of 1 x si32/],
    ["exits-midway", /rank 1 (failed|exited)|rank 1 with PID/],
    [
      "never-joins",
      /not all ranks joined the job within 2 seconds|rank 1 with PID|without calling "init"/,
      { RT_MPI_JOIN_TIMEOUT: "2" },
    ],
    ["disagrees", /the ranks disagree: rank \d expects all_reduce \(sum\) of \d x si32, but rank \d runs all_reduce/],
    ["gives-up", /DEADLINE_EXCEEDED/],
    ["stalls", /all_reduce .* waited 2 seconds for rank/, { RT_MPI_TIMEOUT: "2" }],
  ])("%s", async ([way, message, env], { expect }) => {
    const { status, output } = await mpirun(2, rankScript("failing.mjs", way), { env });
    expect(output).toMatch(message);
    expect(status, output).not.toBe(0);
  });
});
