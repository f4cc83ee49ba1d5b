import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { buildStandin, compileNative } from "../hip-standin/build.ts";
import { compileFixture } from "../support/toolchain.ts";
import { runProcessSync } from "../support/run-process.ts";

const RT = join(import.meta.dirname, "../../packages/tools/bin/rt.cjs");
const FLAGS = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"];
const folder = mkdtempSync(join(tmpdir(), "rt-rccl-"));
let command: string[];

beforeAll(async () => {
  await compileNative(["-shared", "-fPIC", join(import.meta.dirname, "rccl-standin.cc")], join(folder, "librccl.so"));
  const module = await compileFixture(join(import.meta.dirname, "nvidia/cases/one_rank/model.mlir"), FLAGS);
  const library = `--hip_dylib_path=${await buildStandin()}`;
  command = [RT, "run", `--module=${module}`, library, "--device=hip", "--function=main", "--input=4xi32=1"];
});
afterAll(() => rmSync(folder, { recursive: true }));

function run(
  libraryFolder: string,
  env?: NodeJS.ProcessEnv,
): { status: number | null; stderr: string; calls: string[] } {
  const args = [...command, `--hip_collectives_path=${libraryFolder}`];
  const { status, stderr } = runProcessSync([process.execPath, ...args], { env });
  return { status, stderr, calls: [...stderr.matchAll(/^rccl (.*)/gm)].map(([, call]) => call) };
}

test("collectives reach the library with its own numbers for types and reductions", () => {
  const { status, calls } = run(folder);
  const [int32, bytes, sum, maximum] = [2, 1, 0, 2];
  expect(calls.toSorted()).toEqual([
    `all_gather 16 ${bytes} 0`,
    `all_reduce 4 ${int32} ${sum}`,
    "destroy 0 0 0",
    "destroy 0 0 0",
    "join 'an id' as 0 of 1",
    `receive 16 ${bytes} 0`,
    `reduce_scatter 4 ${int32} ${maximum}`,
    `send 16 ${bytes} 0`,
    "split 0 0 0",
  ]);
  expect(status).toBe(0);
});

test("a group that fails while its work waits is aborted, and fails the call", () => {
  const { status, stderr, calls } = run(folder, { RCCL_STANDIN_ERROR: "6", HIP_STANDIN_KERNEL_US: "500000" });
  expect(stderr).toMatch(/failed to finish a collective: remote process exited .*its channel was aborted/);
  expect(calls).toContain("abort 0 0 0");
  expect(status).toBe(1);
});

test("with no library, the error names what was tried", () => {
  const { status, stderr } = run(import.meta.dirname);
  expect(stderr).toContain(`tried ${join(import.meta.dirname, "librccl.so.1")} (not found)`);
  expect(status).toBe(1);
});
