import { readFileSync } from "node:fs";
import { localSync, localTask } from "@rt/driver-cpu";
import { Device, type DeviceOptions } from "@rt/hal";
import { describe, expect, test } from "vitest";
import { ARCHITECTURE } from "../../../test/support/toolchain.ts";
import { Rig } from "./fixtures/rig.cjs";
import { buildLibrary, thrownBy } from "./support.ts";

const kernels = await buildLibrary("kernels.c");

function query(options: DeviceOptions, category: string, key: string): number | bigint | undefined {
  const device = localTask.open("", options);
  try {
    return device.query(category, key);
  } finally {
    device.slot.free();
  }
}

describe.each([
  ["0.5", "embedded"],
  ["0.6", "embedded"],
  ["0.5", "system"],
  ["0.6", "system"],
])("kernel ABI %s as %s library", (version, kind) => {
  const open = async (): Promise<Rig> =>
    new Rig(await buildLibrary("kernels.c", `-DVERSION=${version.at(-1)}`), 3, {}, `${kind}-elf-${ARCHITECTURE}`);

  test("a kernel gets the facts of its dispatch", async () => {
    using rig = await open();
    const [constant, , , ...rest] = rig.run("report", [2, 3, 4], 0, 11);
    expect([constant, ...rest]).toEqual([1234, 3, 1, 44, 1, 2, 3, 4, 0]);
  });

  test("each workgroup has its local memory to itself", async () => {
    using rig = await open();
    expect(rig.run("use_local_memory", [12], 10_000, 12)).toEqual(Array(12).fill((300 * 4096) / 4));
  });
});

test.runIf(process.arch === "x64")("kernels and device queries see the features that Linux lists", () => {
  using rig = new Rig(kernels, 1);
  const [, bits] = rig.run("report", [1], 0, 11);
  const flags = /^flags\s*:(.*)$/m.exec(readFileSync("/proc/cpuinfo", "utf8"))?.[1].split(" ");
  const features = { ssse3: 1, sse4a: 4, avx: 10, fma: 11, xop: 13, avx2: 15, avx512f: 20, avx512vbmi: 26 };
  for (const [name, bit] of Object.entries(features)) {
    const expected = Number(flags?.includes(name));
    expect([name, (bits >> bit) & 1, query({}, "hal.cpu", name)]).toEqual([name, expected, expected]);
  }
  expect(query({}, "hal.cpu", "constructor")).toBeUndefined();
});

describe.each([1, 4])("denormals on %i threads", (threads) => {
  const SMALLEST_NORMAL = 0x0080_0000;

  test.each([
    [undefined, 0],
    ["keep", SMALLEST_NORMAL / 2],
  ] as const)("with the option %s", (denormals, half) => {
    using rig = new Rig(kernels, threads, { denormals });
    const halves = rig.run("halve", [100_000], 0, new Int32Array(100_000).fill(SMALLEST_NORMAL));
    expect(new Set(halves)).toEqual(new Set([half]));
    expect(Number("2e-308") / Number("4")).toBeGreaterThan(0);
  });
});

test("a grid that a kernel cannot count is refused", () => {
  using rig = new Rig(kernels, 2);
  for (const grid of [
    [1, 1, 65_536],
    [2 ** 32 - 1, 2 ** 32 - 1, 2],
  ]) {
    expect(thrownBy(() => rig.run("give_up", grid, 0, 1))).toMatchObject({ code: "OUT_OF_RANGE" });
  }
});

test("the options set the number of threads", () => {
  const threads = (options: DeviceOptions): unknown => query(options, "hal.dispatch", "concurrency");
  expect(threads({ task_topology_group_count: 7, task_topology_max_group_count: 2 })).toBe(7);
  expect(threads({ task_topology_group_count: "5" })).toBe(5);
  expect(threads({ task_topology_max_group_count: 1 })).toBe(1);
});

test.each([
  { task_topology_group_count: -1 },
  { task_topology_group_count: 65 },
  { task_topology_max_group_count: 0 },
  { task_worker_spin_us: 0.5 },
  { denormals: "yes" },
  { executable_plugin: 3 },
])("the option %o is refused by name", (options) => {
  const error = thrownBy(() => Device.open(localTask, "", options));
  expect(error.code).toBe("INVALID_ARGUMENT");
  expect(error.message).toContain(Object.keys(options)[0]);
});

test("a driver has one device", () => {
  expect(localSync.listDevices()).toMatchObject([{ uri: "local-sync://", architecture: ARCHITECTURE }]);
  expect(thrownBy(() => Device.open(localSync, "3")).code).toBe("NOT_FOUND");
});
