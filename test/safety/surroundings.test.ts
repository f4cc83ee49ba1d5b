import { join } from "node:path";
import { expect, test } from "vitest";
import { compileLibrary } from "../support/c-library.ts";
import { runProcess } from "../support/run-process.ts";
import { files } from "./support.ts";

async function expectPass(scenario: string, shell = "true", env = {}) {
  const command = [process.execPath, "--no-warnings", join(import.meta.dirname, "programs/surroundings.mjs"), scenario];
  const options = { env: { ...env, RT_TEST_FILES: JSON.stringify(files) } };
  const outcome = await runProcess(["sh", "-c", `${shell}; exec "$@"`, "sh", ...command], options);
  expect(outcome).toMatchObject({ status: 0, output: "ok\n" });
}

test.each([
  ["calls end under fake timers that were set before rt was loaded", "fakeTimers"],
  ["a pool keeps an eighth of a container's memory at most", "smallContainer"],
  ["with no arrays over native memory, models run, and what cannot says why", "noExternalBuffers"],
])("%s", (_title, scenario) => expectPass(scenario));

test.each(["-d 1000000", "-v 2000000"])("32 threads leave Node room under ulimit %s", (limit) =>
  // glibc makes this many arenas on a machine with 8 cores.
  expectPass("manyThreads", `ulimit ${limit}`, { MALLOC_ARENA_MAX: "64" }),
);

// glibc settles on a limit at once where MALLOC_ARENA_MAX is set, and else when a tenth thread allocates.
test("under ulimit -v, threads share malloc's arenas", () =>
  expectPass("sharedArenas", "ulimit -v 2000000; unset MALLOC_ARENA_MAX", {
    NODE_OPTIONS: "--v8-pool-size=1",
    UV_THREADPOOL_SIZE: "1",
  }));

test("a kernel's fault is still an error after an MPI library has installed handlers", async () => {
  await expectPass("mpiWithHandlers", "true", {
    PMIX_RANK: "0",
    RT_MPI_LIBRARY: await compileLibrary(`${import.meta.dirname}/programs/mpi.c`, "-lc"),
  });
});
