import { describe, expect, test } from "vitest";
import { runProcess } from "../support/run-process.ts";
import { sanitizerSettings, VARIANTS } from "../support/sanitizers.ts";
import { expectEveryRankRight, hasMpirun, mpirun, rankScript } from "./mpirun.ts";

test("one process with no launcher is a group of one, and loads no MPI", async () => {
  const env = { RT_MPI_LIBRARY: "no-such-library.so" };
  expectEveryRankRight(await runProcess(rankScript("every-collective.mjs"), { env }), 1);
});

test("a rank with no MPI library says what it tried", async () => {
  const env = { OMPI_COMM_WORLD_SIZE: "2", RT_MPI_LIBRARY: "no-such-library.so" };
  const { status, output } = await runProcess(rankScript("every-collective.mjs"), { env });
  expect(output).toMatch(/no MPI library could be loaded.*RT_MPI_LIBRARY.*\n.*no-such-library\.so/);
  expect(status).toBe(1);
});

describe.skipIf(!hasMpirun)("under mpirun", () => {
  test.each([2, 4])("every collective, reduction and element type is right on %i ranks", async (count) => {
    expectEveryRankRight(await mpirun(count, rankScript("every-collective.mjs")), count);
  });

  test.runIf(VARIANTS.includes("asan"))("AddressSanitizer reports nothing", async () => {
    const settings = Object.entries(sanitizerSettings("asan")).map(([name, value]) => `${name}=${value}`);
    expectEveryRankRight(await mpirun(2, ["env", ...settings, ...rankScript("every-collective.mjs")]), 2);
  });

  // It takes 4 GiB of memory.
  test.runIf(process.env.RT_TEST_LARGE)("a count may pass 2^31", async () => {
    expectEveryRankRight(await mpirun(2, rankScript("huge.mjs")), 2);
  });
});
