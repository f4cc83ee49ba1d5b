import { startProfile } from "@rt/hal";
import { describe, expect, test } from "vitest";
import { sanitizerSettings, VARIANTS } from "../../../test/support/sanitizers.ts";
import { Rig } from "./fixtures/rig.cjs";
import { buildLibrary, fixture, runScript } from "./support.ts";

const kernels = await buildLibrary("kernels.c");
const FIRST_CPU = String.raw`$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)`;
const ON_ONE_PROCESSOR = `taskset -pc ${FIRST_CPU} $$ >/dev/null`;
const openRig = `
  const { readdirSync, readFileSync } = require("node:fs");
  const open = (threads, options) => new Rig(${JSON.stringify(kernels)}, threads, options);
  const workers = () => readdirSync("/proc/self/task").map((id) => {
    try { return readFileSync("/proc/self/task/" + id + "/stat", "utf8"); } catch { return ""; }
  }).filter((line) => line.includes("(rt-worker-"));`;

test("as many workgroups run at once as the device has threads, and no more", () => {
  for (const threads of [6, 2, 3]) {
    using rig = new Rig(kernels, threads);
    expect(rig.run("meet", [threads], threads, 1)).toEqual([threads]);
    expect(new Set(rig.run("tell_thread", [200], 20_000, 200)).size).toBeLessThanOrEqual(threads);
  }
});

describe.each([0, 100])("with workers that spin for %i us", (task_worker_spin_us) => {
  test("every workgroup of every size of dispatch runs exactly once", () => {
    using rig = new Rig(kernels, 4, { task_worker_spin_us });
    for (const [steps, ...grid] of [
      [0, 1, 1, 1],
      [0, 317, 61, 3],
      [300, 97, 2, 1],
      [5000, 1, 1, 5],
      [50_000, 3, 1, 1],
    ]) {
      using buffer = rig.buffer(grid[0] * grid[1] * grid[2] + 1);
      using commands = rig.record(["count", grid, steps, buffer], ["count", grid, steps, buffer]);
      for (let run = 0; run < 25; run++) rig.finish(commands);
      const counts = rig.read(buffer);
      expect([counts.pop(), new Set(counts)]).toEqual([0, new Set([50])]);
    }
  });
});

test.each(VARIANTS)(
  "devices on several Node threads share the pool, and survive the end of some (%s)",
  async (variant) => {
    const script = `require(${JSON.stringify(fixture("stress.cjs"))})(${JSON.stringify(kernels)}, 30)`;
    expect(await runScript(script, "true", sanitizerSettings(variant))).toEqual({
      status: 0,
      stdout: "done",
      stderr: "",
    });
  },
);

test("a long dispatch gets a worker once another device has given it back", async () => {
  // On one processor, the pool has only the one worker that a device of two threads asks for.
  const ending = await runScript(
    `${openRig}
    const [first, second] = [open(2), open(2)];
    const [gate, threads] = [first.buffer(1), second.buffer(20000)];
    const [gateBytes, threadBytes] = [gate.map().view(), threads.map().view(0, 4)];
    const until = async (isMet) => { while (!isMet()) await new Promise((resolve) => setTimeout(resolve, 1)); };
    (async () => {
      const held = first.submit(first.record(["meet", [2], 3, gate])).wait();
      await until(() => gateBytes[0] === 2);
      const done = second.submit(second.record(["tell_thread", [20000], 10000, threads])).wait();
      await until(() => threadBytes.some(Boolean));
      gateBytes[0]++;
      await Promise.all([held, done]);
      console.log(new Set(second.read(threads)).size, workers().length);
    })();`,
    ON_ONE_PROCESSOR,
  );
  expect(ending).toMatchObject({ status: 0, stdout: "2 1" });
});

test("a profile has each thread's share of a dispatch", () => {
  using rig = new Rig(kernels, 3);
  using profile = startProfile();
  rig.run("meet", [3], 3, 1);
  const shares = profile.stop().filter(({ kind, name }) => kind === "kernel" && name === "meet");
  expect(new Set(shares.map(({ lane }) => lane))).toEqual(new Set([0, 1, 2]));
});

test("workers start only for work that is worth sharing, sleep when idle, and let Node end", async () => {
  const ending = await runScript(`${openRig}
    globalThis.rig = open(4);
    for (let run = 0; run < 100; run++) rig.run("count", [1], 10000, 1);
    console.log(workers().length);
    rig.run("meet", [4], 4, 1);
    console.log(workers().length);
    const timer = setInterval(() => {
      if (workers().some((line) => !line.includes(") S "))) return;
      console.log("asleep");
      clearInterval(timer);
    }, 5);`);
  expect(ending).toMatchObject({ status: 0, stdout: "0\n3\nasleep" });
});

test("workers that were moved apart may still run on every processor", async () => {
  const ending = await runScript(`${openRig}
    const rig = open(2);
    const commands = rig.record(["count", [16], 30000, rig.buffer(16)]);
    const allowed = (id) => /Cpus_allowed:.*/.exec(readFileSync("/proc/self/task/" + id + "/status", "utf8"))[0];
    (async () => {
      for (let run = 0; run < 500; run++) await rig.submit(commands).wait();
      console.log(workers().map((line) => allowed(parseInt(line)) === allowed(process.pid)).join());
    })();`);
  expect(ending).toMatchObject({ status: 0, stdout: "true" });
});

test("a dispatch that is measured to be small stays on one thread", () => {
  using rig = new Rig(kernels, 4);
  using buffer = rig.buffer(8);
  using commands = rig.record(["tell_thread", [8], 0, buffer]);
  for (let run = 0; run < 20; run++) rig.finish(commands);
  let shared = 0;
  for (let run = 0; run < 200; run++) {
    rig.finish(commands);
    shared += Number(new Set(rig.read(buffer)).size > 1);
  }
  expect(shared).toBeLessThan(10);
});

test("the process may exit while kernels run", async () => {
  const ending = await runScript(`${openRig}
    const rig = open(4);
    const buffer = rig.buffer(100000);
    rig.submit(rig.record(["count", [100000], 1000000, buffer])).wait().catch(() => {});
    setTimeout(() => process.exit(3), 30);`);
  expect(ending).toMatchObject({ status: 3, stderr: "" });
});

test("the default number of threads follows the affinity mask", async () => {
  const script = `console.log(require("@rt/driver-cpu").localTask.open("", {}).query("hal.dispatch", "concurrency"))`;
  expect(await runScript(script, ON_ONE_PROCESSOR)).toMatchObject({ status: 0, stdout: "1" });
});
