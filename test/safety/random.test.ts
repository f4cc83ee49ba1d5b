import { expect, test } from "vitest";
import { VARIANTS } from "../support/sanitizers.ts";
import { passed, runProgram } from "./support.ts";

const programs = Number(process.env.RT_TEST_PROGRAMS ?? 500);
const seed = Number(process.env.RT_TEST_SEED ?? 1);
const seconds = 200 + programs / 5;

test.each(VARIANTS)(
  "random programs of the API behave as the model says (%s)",
  { timeout: seconds * 1000 },
  async (variant) => {
    expect(await runProgram("random-api", [programs, seed], seconds, variant)).toEqual(passed(`${programs} programs`));
  },
);

test("each of 1,000 damaged copies of a module is refused, or still right", async () => {
  const { stdout, ...end } = await runProgram("damaged-modules", [1000, seed]);
  expect(end).toEqual({ status: 0, stderr: "" });
  const { refused, right } = JSON.parse(stdout);
  expect(refused + right).toBe(1000);
  expect(refused).toBeGreaterThan(500);
});

test("no argument of the wrong kind crashes a public function", { timeout: seconds * 1000 }, async () => {
  expect(await runProgram("wrong-arguments", [Math.min(20 * programs, 200_000), seed], seconds)).toEqual(passed("ok"));
});
