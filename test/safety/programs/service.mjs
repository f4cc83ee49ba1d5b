// What a process that serves many calls of several models relies on. No scenario measures a time.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setImmediate, setTimeout } from "node:timers/promises";
import { OwnedBytes } from "@rt/base";
import { HalFence } from "@rt/hal/internal";
import { Fence, load, memoryStatistics, openDevice, Semaphore, tensor } from "@rt/runtime";
import { files, ints, ones, runScenario, take } from "./common.mjs";

const MB = 2 ** 20;
const x = ints(1, 1, 1, 1);

/** Keeps a device busy until the function that it gives is called. */
async function occupy(device) {
  const model = await load(files.plain, { device });
  const controller = new AbortController();
  const before = device.statistics().allocations;
  const running = model.call("product", [ones(6000)], { signal: controller.signal });
  while (device.statistics().allocations === before) await setTimeout(1);
  await setTimeout(20);
  return () => (controller.abort(), assert.rejects(running, { code: "CANCELLED" }));
}

/** The most of `calls` that settle between two turns of the event loop. */
async function maxPerTurn(calls) {
  let [settled, most, left] = [0, 0, calls.length];
  const count = () => void (settled++, left--);
  for (const call of calls) call.then(count, count);
  while (left > 0) {
    await setImmediate();
    [most, settled] = [Math.max(most, settled), 0];
  }
  return most;
}

const LIMITED_CALLS = {
  timeout: (model, args) => model.call("spin", args, { timeout: 50 }),
  signal: (model, args) => model.call("spin", args, { signal: AbortSignal.timeout(50) }),
  blocking: async (model, args) => model.callSync("spin", args, { timeout: 50 }),
};

const MODULE_SOURCES = {
  path: () => files.constants,
  array: () => readFileSync(files.constants),
  owned: () => OwnedBytes.copyOf(readFileSync(files.constants)),
  mapped: () => OwnedBytes.mapFile(files.constants),
};

await runScenario({
  async warmLimit(kind) {
    const model = await load(files.unruly);
    const steps = (count) => [tensor([BigInt(count)])];
    for (let call = 0; call < 50; call++) take(await model.call("spin", steps(2)));
    await setTimeout(20);
    await assert.rejects(LIMITED_CALLS[kind](model, steps(1)), { code: "DEADLINE_EXCEEDED" });
    // That kernel never ends, but it has only its own model's queue.
    assert.deepEqual(take(await (await load(files.plain)).call("add", [x, x], { timeout: 60_000 })), [2, 2, 2, 2]);
  },

  async burst() {
    const model = await load(files.plain);
    const order = [];
    const calls = Array.from({ length: 10_000 }, (_, index) =>
      model.call("add", [x, ints(index, 0, 0, 0)]).then((sum) => order.push(take(sum)[0] - 1 - index)),
    );
    const other = (await load(files.plain)).call("add", [x, x]).then(() => order.length);
    assert.ok((await maxPerTurn(calls)) < 2500);
    assert.deepEqual(new Set(order), new Set([0]));
    assert.ok((await other) < 5000, "another model's call waited behind the burst");
  },

  async abortedBurst() {
    const controller = new AbortController();
    const fence = Fence.create();
    const waits = Array.from({ length: 10_000 }, () => fence.wait({ signal: controller.signal }));
    controller.abort();
    assert.ok((await maxPerTurn(waits)) < 2500);
  },

  async manyWaits() {
    const { reached } = HalFence.prototype;
    let looks = 0;
    HalFence.prototype.reached = function () {
      looks++;
      return reached.call(this);
    };
    const timeline = Semaphore.create();
    const fences = Array.from({ length: 500 }, () => Fence.create());
    const waits = fences.map((fence, index) => Promise.all([fence.wait(), timeline.at(index + 1).wait()]));
    for (const [index, fence] of fences.entries()) {
      fence.signal();
      timeline.signal(index + 1);
      await waits[index];
    }
    assert.ok(looks < 10 * fences.length, `${looks} looks at fences`);
  },

  async turns() {
    const device = await openDevice();
    const [slow, fast] = [await load(files.plain, { device }), await load(files.plain, { device })];
    const large = ones(800);
    const controller = new AbortController();
    let ended = 0;
    const calls = Array.from({ length: 100 }, () =>
      slow.call("product", [large], { signal: controller.signal }).then(() => ended++),
    );
    await calls[0];
    assert.deepEqual(take(await fast.call("add", [x, x])), [2, 2, 2, 2]);
    assert.ok(ended < 50, `it waited for ${ended} slow calls`);
    controller.abort();
    await Promise.allSettled(calls);
  },

  async stateAfterWaiting(method) {
    const device = await openDevice();
    const model = await load(files.stateful, { device });
    const accumulate = async (timeout) => take(await model[method]("accumulate", [x], { timeout }));
    assert.deepEqual(await accumulate(), [1, 1, 1, 1]);
    const free = await occupy(device);
    await assert.rejects(accumulate(20), { code: "DEADLINE_EXCEEDED" });
    const freed = free();
    await setTimeout(5);
    assert.deepEqual(await accumulate(60_000), [2, 2, 2, 2]);
    await freed;
  },

  /** The device is kept for a call that needs the event loop to go on, which a blocking call must not wait for. */
  async blockingBehindReservation() {
    const device = await openDevice();
    const [stateful, plain] = [await load(files.stateful, { device }), await load(files.plain, { device })];
    const free = await occupy(device);
    const waiting = stateful.call("accumulate", [x], { timeout: 60_000 });
    await setTimeout(20);
    const freed = free();
    await setImmediate();
    for (let call = 0; call < 3; call++) take(plain.callSync("product", [ones(300)], { timeout: 60_000 }));
    assert.deepEqual(take(await waiting), [1, 1, 1, 1]);
    await freed;
  },

  async memoryOfTimedOut() {
    const device = await openDevice();
    const model = await load(files.plain, { device });
    const large = tensor(new Int32Array(MB));
    const free = await occupy(device);
    const before = device.statistics().liveBytes;
    const calls = Array.from({ length: 10 }, () => model.call("square", [large], { timeout: 50 }));
    await Promise.all(calls.map((call) => assert.rejects(call, { code: "DEADLINE_EXCEEDED" })));
    assert.equal(device.statistics().liveBytes, before);
    await free();
  },

  async sharedPool() {
    const large = tensor(new Int32Array(4 * MB));
    const models = await Promise.all(Array.from({ length: 6 }, () => load(files.plain)));
    const before = memoryStatistics().liveBytes;
    for (const model of models) (await model.call("square", [large])).dispose();
    assert.ok(memoryStatistics().peakBytes - before < 20 * MB);
    while (memoryStatistics().liveBytes - before > MB) await setTimeout(100);
    assert.equal(models.length * large.size, 24 * MB);
  },

  /** Writes to each page within 64 MiB of a buffer. */
  async strayWrites(source, weights) {
    const grid = tensor(new Int32Array(16), [1, 16]);
    const writer = await load(files.unruly, { device: "local-sync" });
    const victim = await load(MODULE_SOURCES[source](), { parameters: { model: files[weights] } });
    async function check() {
      const [inline, bias, squares] = await victim.call(
        "copies",
        [1024, 16384].map((n) => tensor(new Int32Array(n))),
      );
      for (const [result, power] of [
        [inline, 1],
        [bias, 1],
        [squares, 2],
      ]) {
        assert.equal(take(result).filter((value, index) => value !== index ** power).length, 0);
      }
    }
    await check();
    await setTimeout(50);
    let written = 0;
    for (let row = 0; row < MB; row += 64) {
      const args = [grid, tensor(Int32Array.of(row), [1, 1]), tensor(new Int32Array(16).fill(-5), [1, 16])];
      await writer.call("scatter", args).then(
        () => written++,
        (error) => assert.equal(error.code, "OUT_OF_RANGE"),
      );
      for (const each of args.slice(1)) each.dispose();
    }
    assert.ok(written > 1);
    await check();
    await victim.reset();
    await check();
  },

  async mappings() {
    const limit = Number(readFileSync("/proc/sys/vm/max_map_count", "utf8"));
    const count = () => readFileSync("/proc/self/maps", "latin1").split("\n").length;
    const device = await openDevice("local-task?device_pool_limit=0");
    for (const size of [300_000, 3 * MB]) {
      const buffers = Array.from({ length: size > MB ? 20_000 : 70_000 }, () => device.allocate(size));
      buffers.forEach((buffer, index) => index % 2 === 0 && buffer.dispose());
      assert.ok(count() < limit / 2, `${count()} mappings`);
      buffers.at(-1).write(Uint8Array.of(7), size - 1);
      assert.deepEqual([...buffers.at(-1).readSync(size - 1)], [7]);
      for (const buffer of buffers) buffer.dispose();
    }
    assert.ok(count() < 2000);
  },

  async longLists() {
    const { BufferView, halModule } = await import("@rt/hal");
    const { Context, Module } = await import("@rt/vm");
    const { encodeNpy, writeParameters } = await import("@rt/io");
    const { compile } = await import("@rt/compiler-bridge");
    const holes = Array(2 ** 32 - 1);
    const device = await openDevice();
    const commands = device.createCommandBuffer().finalize();
    for (const attempt of [
      () => tensor([1], holes),
      () => tensor(holes),
      () => BufferView.of(device.allocate(4), holes, "i32"),
      () => Fence.join(holes),
      () => device.execute(commands, { bindings: holes }),
      () => device.loadExecutable("embedded-elf-x86_64", new Uint8Array(1), holes),
      () => device.createCommandBuffer().dispatch({ bindings: holes }),
      () => halModule(holes),
      () => Context.createSync(holes),
      () => Context.createSync([halModule([device]), Module.fromFile(files.plain)]).callSync("add", holes),
      () => load(files.plain, { imports: holes }),
      () => load(files.plain, { device: holes }),
      () => load(files.weighted, { parameters: holes }),
      () => load(files.weighted, { parameters: { model: holes } }),
      async () => (await load(files.plain)).call("add", holes),
      () => encodeNpy(holes),
      () => writeParameters(`${files.weights}.holes.irpa`, holes),
      () => compile({ text: "module {}" }, { flags: holes }),
      () => compile({ text: "module {}" }, { device: holes }),
    ]) {
      await assert.rejects(async () => attempt(), { name: "RtError", code: /INVALID_ARGUMENT|OUT_OF_RANGE/ });
    }
    assert.ok(process.resourceUsage().maxRSS < 500 * 1024);
  },
});
