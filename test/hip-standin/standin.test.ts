import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compileForHip, TP8_MLP } from "../gpu/hip-support/cases.ts";
import { ROOT } from "../support/run-process.ts";
import { runOnStandin, type StandinOutcome } from "../gpu/hip-support/standin.ts";
import { buildStandin, compileNative } from "./build.ts";

/** So late that the probe has ended before its stream starts. */
const STALLED = "60000000";
let probe: string;

beforeAll(async () => {
  const folder = await buildStandin();
  const include = `-I${join(ROOT, "packages/driver-hip/native")}`;
  probe = join(folder, "probe");
  await compileNative([include, join(import.meta.dirname, "probe.cc"), join(folder, "libamdhip64.so")], probe);
});

async function make(mistake: string, delay: string = "200"): Promise<StandinOutcome> {
  return runOnStandin([probe, mistake, await compileForHip(TP8_MLP)], { env: { HIP_STANDIN_DELAY_US: delay } });
}

test("a launch is logged with its arguments, and what is not released is counted", async () => {
  const { log } = await make("none");
  const launch = { device: 0, grid: [3, 1, 1], block: [2, 4, 1], constants: [7], offsets: [16, 64, null] };
  expect(log.launches).toMatchObject([launch]);
  expect(log.violations).toEqual([]);
  expect(log.live).toEqual({ stream: 1, module: 1, "device memory": 1 });
});

test("streams run late, and new memory is not zero", async () => {
  expect((await make("no wait", "500000")).stdout).toBe("0xa5 then 0x1\n");
});

test("a graph's unordered nodes run in either order", async () => {
  expect(new Set((await make("no edge")).stdout)).toEqual(new Set("ab"));
});

test.each(["host touches device memory", "host touches freed pinned memory"])("%s: a crash", async (mistake) => {
  expect((await make(mistake)).status).toBe("SIGSEGV");
});

test.each([
  ["use after free", "used after it was freed"],
  ["double free", "freed twice"],
  ["free in use", "device memory of 256 bytes is released while queued work uses it"],
  ["unload in use", "a module is released while queued work uses it"],
  ["overrun", "256 bytes at offset 4 overrun"],
  ["pageable argument", "cannot reach the pageable memory"],
  ["no peer access", "device 0 has no peer access to memory of device 1"],
  ["wrong device", "a stream of device 0 is used on device 1"],
  ["stale handle", "not a live stream"],
  ["empty grid", "empty grid"],
  ["huge grid", "2^32 threads"],
  ["event in flight", "recorded again while it is in flight"],
])("%s: a violation", async (mistake, message) => {
  expect((await make(mistake, STALLED)).log.violations).toEqual([expect.stringContaining(message)]);
});
