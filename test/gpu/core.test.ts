import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStatistics } from "@rt/base";
import { hip } from "@rt/driver-hip";
import { Device, type DeviceOptions, type Executable, startProfile } from "@rt/hal";
import { KERNEL_SOURCE } from "@rt/hal/conformance";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { buildStandin } from "../hip-standin/build.ts";
import { type Launch, readStandinLog } from "../hip-standin/log.ts";
import { compileFixture } from "../support/toolchain.ts";
import { executeSync, scenarios } from "./scenarios.mjs";

const FLAGS = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-mode=hal-executable"];
const folder = mkdtempSync(join(tmpdir(), "rt-gpu-core-"));
const logPath = join(folder, "log.jsonl");
process.env.HIP_STANDIN_LOG = logPath;
process.env.HIP_STANDIN_DELAY_US = "50";
let library: string;
let kernels: Buffer;
let objectsAtStart: number;

const open = (path: string, options?: DeviceOptions): Device =>
  Device.open(hip, path, { hip_dylib_path: library, hip_use_streams: false, ...options });

function launchesDuring(work: () => void): Launch[] {
  const before = readStandinLog(logPath).launches.length;
  work();
  return readStandinLog(logPath).launches.slice(before);
}

beforeAll(async () => {
  library = await buildStandin();
  kernels = readFileSync(await compileFixture({ text: KERNEL_SOURCE }, FLAGS));
  objectsAtStart = memoryStatistics().liveObjects;
});
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(async () => {
  await expect.poll(() => memoryStatistics().liveObjects, { timeout: 30_000 }).toBe(objectsAtStart);
  const { live, violations } = readStandinLog(logPath);
  expect({ live, violations }).toEqual({ live: {}, violations: [] });
});

describe.each([false, true])("with hip_use_streams=%s", (usesStreams) => {
  test.each(Object.entries(scenarios))("%s", (_, scenario) => {
    using device = open("3", { hip_use_streams: usesStreams });
    scenario(device);
  });
});

describe("graphs", () => {
  /** Runs a new chain of `count` dispatches, in which `round` decides all that may change in a graph. */
  function runChain(device: Device, executable: Executable, count: number, round: number): void {
    using buffer = device.allocate(4096);
    using commands = device.createCommandBuffer();
    for (let index = 0; index < count; index++) {
      const bindings = [buffer, { buffer, offset: 64 * round }];
      commands.dispatch({
        executable,
        kernel: "scale_add",
        workgroups: [round + 1],
        constants: [index, round],
        bindings,
      });
      commands.barrier();
    }
    executeSync(device, commands.finalize());
  }

  const graphsMadeOrDestroyed = (): number => readFileSync(logPath, "utf8").split('"graph"').length - 1;

  test("serve one-shot commands from their second sight, with new grids, constants and offsets", () => {
    using device = open("0");
    using executable = device.loadExecutable("rocm-hsaco-fb", kernels);
    const count = 600;
    const graphsAfter: number[] = [];
    for (let round = 0; round < 4; round++) {
      const launches = launchesDuring(() => runChain(device, executable, count, round));
      const expected = Array.from({ length: count }, (_, index) => ({
        grid: [round + 1, 1, 1],
        constants: [index, round],
        offsets: [0, 64 * round],
        inGraph: round > 0,
      }));
      expect(launches).toMatchObject(expected);
      graphsAfter.push(readStandinLog(logPath).live.graph ?? 0);
    }
    expect(graphsAfter).toEqual([0, graphsAfter[1], graphsAfter[1], graphsAfter[1]]);
    expect(graphsAfter[1]).toBeGreaterThan(0);
  });

  test("serve a lone dispatch only where it repeats exactly", () => {
    using device = open("0");
    using executable = device.loadExecutable("rocm-hsaco-fb", kernels);
    const rounds = [0, 1, 2, 2, 2, 3];
    const launches = launchesDuring(() => rounds.forEach((round) => runChain(device, executable, 1, round)));
    expect(launches.map(({ constants }) => constants[1])).toEqual(rounds);
    expect(launches.map(({ inGraph }) => inGraph)).toEqual([false, false, false, true, true, false]);
  });

  test("are kept apart for addresses that come again", () => {
    using device = open("0");
    using executable = device.loadExecutable("rocm-hsaco-fb", kernels);
    const layers = [0, 1, 2, 3, 4, 5];
    for (let pass = 0; pass < 4; pass++) layers.forEach((layer) => runChain(device, executable, 4, layer));
    expect(readStandinLog(logPath).live.graph).toBe(layers.length);
  });

  test("for addresses that come again push out none that every run needs", () => {
    using device = open("0");
    using buffer = device.allocate(64);
    function graphEventsAfterPass(): number {
      for (let site = 0; site < 10; site++) {
        using commands = device.createCommandBuffer();
        for (let step = 0; step < 4000; step++) commands.fill({ buffer, offset: 4 * site, length: 4 }, 1, 4).barrier();
        executeSync(device, commands.finalize());
      }
      return graphsMadeOrDestroyed();
    }
    const [first, , third, fourth] = Array.from({ length: 4 }, graphEventsAfterPass);
    expect(third).toBeGreaterThan(first);
    // None is made or destroyed any more.
    expect(fourth).toBe(third);
  });

  test("are made anew now and then, as HIP keeps memory for each update", () => {
    using device = open("0");
    using executable = device.loadExecutable("rocm-hsaco-fb", kernels);
    using buffer = device.allocate(4096);
    const rounds = Array.from({ length: 300 }, (_, round) => round);
    const before = graphsMadeOrDestroyed();
    const launches = launchesDuring(() => {
      for (const round of rounds) {
        using commands = device.createCommandBuffer();
        const step = { executable, kernel: "write_ids", workgroups: [1], constants: [round, 1], bindings: [buffer] };
        executeSync(device, commands.dispatch(step).dispatch(step).dispatch(step).finalize());
      }
    });
    const expected = rounds.flatMap((round) => Array(3).fill({ constants: [round, 1], inGraph: round > 0 }));
    expect(launches).toMatchObject(expected);
    expect(graphsMadeOrDestroyed() - before).toBe(3);
  });

  test("go with their executable", () => {
    using device = open("0");
    const executable = device.loadExecutable("rocm-hsaco-fb", kernels);
    for (const round of [0, 1]) runChain(device, executable, 5, round);
    expect(readStandinLog(logPath).live.graph).toBe(1);
    executable.dispose();
    expect(readStandinLog(logPath).live.graph).toBeUndefined();
  });

  test("are bounded in number, however many shapes come", () => {
    using device = open("0");
    using buffer = device.allocate(64);
    const shapes = 1100;
    for (let shape = 0; shape < shapes; shape++) {
      using commands = device.createCommandBuffer();
      for (let digit = 0; digit < 7; digit++) {
        const size = 2 ** (Math.floor(shape / 3 ** digit) % 3);
        commands.fill({ buffer, offset: 4 * digit, length: 4 }, 1, size);
      }
      commands.finalize();
      for (let round = 0; round < 2; round++) executeSync(device, commands);
    }
    expect(readStandinLog(logPath).live.graph).toBe(1024);
  });
});

test("a profile has each command in order, on the host's clock", () => {
  using device = open("0");
  using executable = device.loadExecutable("rocm-hsaco-fb", kernels);
  using buffer = device.allocate(65536);
  using commands = device.createCommandBuffer().fill(buffer, 0x0102030405060708n, 8).barrier();
  commands
    .dispatch({ executable, kernel: "write_ids", workgroups: [1], constants: [1, 1], bindings: [buffer] })
    .finalize();
  const now = (): number => Number(process.hrtime.bigint()) / 1000;
  const before = now();
  const profile = startProfile();
  executeSync(device, commands);
  const events = profile.stop().filter(({ kind }) => kind === "kernel");
  expect(events.map(({ name }) => name)).toEqual(["fill", "write_ids"]);
  const times = [before, ...events.flatMap(({ start, end }) => [start, end]), now()];
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});

describe("a URI", () => {
  test("names a device by index or by UUID, and otherwise the default one", () => {
    const listed = hip.listDevices({ hip_dylib_path: `file:${library}/libamdhip64.so` });
    using byUuid = open(listed[5].uuid!.toUpperCase());
    using byDefault = open("", { hip_default_index: "2" });
    expect([byUuid.info, byDefault.info]).toEqual([listed[5], listed[2]]);
    expect(listed[5]).toMatchObject({ uri: "hip://5", architecture: "gfx942" });
  });

  test("takes a UUID as AMD's tools print it", () => {
    using device = open("GPU-57a2d12de71ce006");
    expect(device.info.uri).toBe("hip://6");
  });

  test.each([
    ["8", "NOT_FOUND", /no device hip:\/\/8; this machine has hip:\/\/0, .*hip:\/\/7$/],
    ["GPU-00", "NOT_FOUND", /has hip:\/\/0 \(GPU-/],
    ["0,1", "INVALID_ARGUMENT", /give a URI for each/],
    ["-1", "INVALID_ARGUMENT", /expected an index or a UUID/],
  ])("of hip://%s is refused", (path, code, message) => {
    expect(() => open(path)).toThrow(expect.objectContaining({ code, message: expect.stringMatching(message) }));
  });
});
