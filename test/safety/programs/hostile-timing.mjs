// Things that happen to a process in the middle of a call.
import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { copyFileSync, truncateSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { Fence, load, openDevice, tensor } from "@rt/runtime";
import { balance, expectBalance, FAR_INDICES, files, ints, ones, runScenario, take } from "./common.mjs";

/** Each keeps rt busy for ever, in its own way. */
const ENDLESS = {
  async kernels(model) {
    for (const x = ones(200); ;) await Promise.all([1, 2, 3].map(() => model.call("product", [x])));
  },
  blocking(model) {
    for (const x = ones(200); ;) model.callSync("product", [x]);
  },
  hostLoop: (model) => model.call("count_down", [1]),
  readBacks: (model) => model.callSync("read_back", [ints(1, 2, 3, 4), 2 ** 31 - 1]),
  blockedForAnHour: () => Fence.create().waitSync({ timeout: 3_600_000 }),
  async heldBack() {
    const fenced = await load(files.fenced);
    const [gate, done] = [Fence.create(), Fence.create()];
    fenced.callSync("add", [ints(1, 2, 3, 4), ints(1, 2, 3, 4), gate, done]);
    setInterval(() => gate, 1000);
    await done.wait();
  },
  async faults(model) {
    for (;;) await assert.rejects(model.call("look_up", [ints(1, 2, 3, 4), tensor(FAR_INDICES)]));
  },
  async loading() {
    for (;;) await load(files.weighted, { parameters: files.weights });
  },
};

async function sums(model, seed) {
  const calls = Array.from({ length: 300 }, async (_, index) => {
    const size = 1 + ((seed + index) % 40);
    const x = ones(size);
    const call = model.call("product", [x]);
    x.dispose();
    assert.deepEqual(take(await call), Array(size * size).fill(size));
  });
  await Promise.all(calls);
}

const startWorker = (task) => new Worker(new URL(import.meta.url), { workerData: task });

const scenarios = {
  async terminateWorkers() {
    const before = balance();
    for (const [round, task] of [...Object.keys(ENDLESS), ...Object.keys(ENDLESS)].entries()) {
      const worker = startWorker(task);
      await once(worker, "message");
      await setTimeout(round * 3);
      await worker.terminate();
    }
    await expectBalance(before);
    await sums(await load(files.plain), 0);
  },

  async exit(how) {
    const model = await load(files.plain);
    await once(startWorker("kernels"), "message");
    for (const task of ["kernels", "hostLoop", "heldBack"]) void ENDLESS[task](model);
    await setTimeout(30);
    if (how === "exit") process.exit(7);
    throw new Error("the application's own mistake");
  },

  async severalWorkers() {
    const exits = [1, 2, 3, 4].map((seed) => once(startWorker(seed), "exit"));
    await sums(await load(files.plain), 0);
    assert.deepEqual((await Promise.all(exits)).flat(), [0, 0, 0, 0]);
  },

  async statefulCallsKeepTheirOrder() {
    const model = await load(files.stateful);
    const calls = Array.from({ length: 500 }, () => model.call("accumulate", [ints(1, 2, 3, 4)]));
    model.dispose();
    for (const [index, call] of calls.entries())
      assert.deepEqual(
        take(await call),
        [1, 2, 3, 4].map((x) => x * (index + 1)),
      );
  },

  async inputChanges() {
    const model = await load(files.plain);
    const changes = [
      (memory) => new Int32Array(memory).fill(-1),
      (memory) => memory.resize(0),
      (memory) => structuredClone(memory, { transfer: [memory] }),
    ];
    for (const change of changes) {
      const memory = new ArrayBuffer(1 << 20, { maxByteLength: 1 << 21 });
      const values = new Int32Array(memory).fill(3);
      const call = model.call("square", [tensor(values)]);
      change(memory);
      globalThis.gc();
      assert.ok((await (await call).read()).every((value) => value === 9));
      if (values.length === 0) assert.throws(() => tensor(values, [1 << 18]), { code: "INVALID_ARGUMENT" });
    }
  },

  async fileCutShort(copy) {
    for (const length of [0, 4096, 65536]) {
      copyFileSync(files.weights, copy);
      const model = await load(files.weighted, { parameters: copy });
      assert.deepEqual(take(await model.call("add_bias", [ints(1, 1, 1, 1)])), [16381, 16382, 16383, 16384]);
      truncateSync(copy, length);
      await assert.rejects(model.call("add_bias", [ints(1, 1, 1, 1)]), { code: "DATA_LOSS" });
      assert.throws(() => model.callSync("add_bias", [ints(1, 1, 1, 1)]), { code: "DATA_LOSS" });
    }
  },

  async stopping(uri) {
    const device = await openDevice(uri);
    const model = await load(files.plain, { device });
    const x = ints(1, 2, 3, 4);
    const forever = [
      ["count_down", [1]],
      ["read_back", [x, 2 ** 31 - 1]],
      ["run_ahead", [x, x, 2 ** 31 - 1]],
      ["product", [ones(6000)]],
    ];
    for (const [name, args] of forever) {
      const controller = new AbortController();
      const aborted = model.call(name, args, { signal: controller.signal });
      await setTimeout(20);
      controller.abort("enough");
      await assert.rejects(aborted, { code: "CANCELLED", cause: "enough" });
      await assert.rejects(model.call(name, args, { signal: controller.signal }), { code: "CANCELLED" });
      await assert.rejects(model.call(name, args, { signal: AbortSignal.timeout(20) }), { code: "DEADLINE_EXCEEDED" });
      await assert.rejects(model.call(name, args, { timeout: 20 }), { code: "DEADLINE_EXCEEDED" });
      assert.throws(() => model.callSync(name, args, { timeout: 20 }), { code: "DEADLINE_EXCEEDED" });
      assert.deepEqual(take(await model.call("add", [x, x])), [2, 4, 6, 8]);
    }
  },

  /** A warning would show on stderr. */
  async oneSignalForManyCalls() {
    const model = await load(files.plain);
    const controller = new AbortController();
    const { signal } = controller;
    const x = ones(200);
    await Promise.all(Array.from({ length: 20 }, () => model.call("product", [x], { signal })));
    assert.equal(getEventListeners(signal, "abort").length, 0);
    const waits = Array.from({ length: 20 }, () => Fence.create().wait({ signal }));
    controller.abort();
    await Promise.all(waits.map((wait) => assert.rejects(wait, { code: "CANCELLED" })));
    assert.equal(getEventListeners(signal, "abort").length, 0);
  },

  async waitThatCannotEnd() {
    const model = await load(files.fenced);
    const [gate, done] = [Fence.create(), Fence.create()];
    const sum = model.callSync("add", [ints(1, 2, 3, 4), ints(1, 2, 3, 4), gate, done]);
    assert.throws(() => done.waitSync(), { code: "FAILED_PRECONDITION", message: /can never end.*at 0 to reach 1/ });
    gate.signal();
    done.waitSync();
    assert.deepEqual(take(sum), [2, 4, 6, 8]);
  },

  /** The process must also end by itself, with the model loaded and a wait pending. */
  async idle() {
    globalThis.model = await load(files.plain);
    await globalThis.model.call("product", [ones(300)]);
    globalThis.fence = Fence.create();
    void globalThis.fence.wait();
    await setTimeout(300);
    const before = process.resourceUsage();
    await setTimeout(1000);
    const after = process.resourceUsage();
    // CPU time and wake-ups, unlike the time on the clock, do not depend on what else the machine does.
    assert.ok(after.userCPUTime + after.systemCPUTime - before.userCPUTime - before.systemCPUTime < 100_000);
    assert.ok(after.voluntaryContextSwitches - before.voluntaryContextSwitches < 100);
  },
};

if (isMainThread) {
  await runScenario(scenarios);
} else {
  const model = await load(files.plain);
  parentPort.postMessage("started");
  await (ENDLESS[workerData] ?? sums)(model, workerData);
}
