// The crashes that IREE's users report, one scenario for each ownership rule.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { OwnedBytes } from "@rt/base";
import { Fence, load, openDevice, RtError, tensor } from "@rt/runtime";
import { Context, Module } from "@rt/vm";
import { balance, collect, expectBalance, FAR_INDICES, files, ints, runScenario, take } from "./common.mjs";

const SIZE = 1 << 20;
const everyByteIs = (bytes, value) => bytes.every((byte) => byte === value);

async function bufferOutlivesDevice(uri = "local-task") {
  let device = await openDevice(uri);
  const buffers = [1, 2, 3].map(() => device.allocate(SIZE));
  const done = Fence.create();
  const gate = Fence.create();
  const commands = device.createCommandBuffer().fill(buffers[0], 7, 1).finalize();
  device.execute(commands, { wait: gate, signal: done });
  const mapped = buffers[1].map();
  buffers[1].write(new Uint8Array(SIZE).fill(9));
  for (const each of [device, commands, buffers[1]]) each.dispose();
  device = undefined;
  await collect();

  gate.signal();
  await done.wait();
  assert.ok(everyByteIs(buffers[0].readSync(), 7));
  buffers[0].dispose();
  buffers[2].dispose();
  // Now the mapping alone holds the buffer, and only native references hold the device.
  await collect();
  assert.ok(everyByteIs(mapped.view(), 9));
}

/** The device then ends on its own thread, which must not wait for itself. */
async function workOutlivesDevice() {
  const device = await openDevice();
  const buffer = device.allocate(SIZE);
  const commands = device.createCommandBuffer().fill(buffer, 7, 1).finalize();
  const [gate, done] = [Fence.create(), Fence.create()];
  device.execute(commands, { wait: gate, signal: done });
  for (const each of [device, commands, buffer]) each.dispose();
  gate.signal();
  await done.wait();
}

async function moduleOutlivesItsBytes() {
  const seen = [];
  const see = (_state, _frame, text) => void seen.push(text.text);
  const witness = {
    name: "witness",
    version: 0,
    createState() {},
    functions: [{ name: "see", signature: "r_v", call: see }],
  };
  const content = readFileSync(files.farewell);
  const bytes = OwnedBytes.copyOf(content);
  const module = Module.wrap(bytes);
  const context = Context.createSync([witness, module]);
  const copy = OwnedBytes.copyOf(content);
  const view = copy.view();
  for (const each of [bytes, module, copy]) each.dispose();
  await collect();
  const overwriters = Array.from({ length: 16 }, () => OwnedBytes.copyOf(new Uint8Array(content.length).fill(0x21)));
  assert.deepEqual(context.callSync("twice", [21]), [42]);
  context.dispose();
  assert.deepEqual(seen, ["the module's bytes are still here"]);
  assert.ok(content.equals(view));
  assert.equal(overwriters.length, 16);
}

async function deallocationRacesWithItsWork(uri = "local-task") {
  const device = await openDevice(uri);
  for (let round = 0; round < 100; round++) {
    const commands = device.createCommandBuffer().copy({ index: 0 }, { index: 1 }).finalize();
    const [gate, copied, freed] = [1, 2, 3].map(() => Fence.create());
    const source = device.alloca(4096);
    const target = device.allocate(4096);
    source.write(new Uint8Array(4096).fill(round));
    device.execute(commands, { wait: gate, signal: copied, bindings: [source, target] });
    if (round % 2) device.dealloca(source, { wait: copied, signal: freed });
    else device.barrier({ wait: copied, signal: freed });
    commands.dispose();
    // Where the source stays, only the deallocation can free its memory.
    if (round % 4 !== 3) source.dispose();
    // This would get the source's memory, if that had been freed.
    const intruder = device.allocate(4096);
    intruder.write(new Uint8Array(4096).fill(255));
    gate.signal();
    await freed.wait();
    assert.ok(everyByteIs(target.readSync(), round));
    for (const each of [gate, copied, freed, target, intruder]) each.dispose();
    assert.equal(device.statistics().liveBytes, 0);
    source.dispose();
  }
}

/** The work either has not started, and fails, or keeps the memory until it ends. */
async function deallocationComesTooEarly() {
  const device = await openDevice();
  const commands = device.createCommandBuffer();
  for (let step = 0; step < 400; step++) commands.copy({ index: 0 }, { index: 1 }).barrier();
  commands.finalize();
  for (const delay of [1, 2, 4]) {
    const [gate, copied] = [Fence.create(), Fence.create()];
    const [source, target] = [device.alloca(SIZE), device.allocate(SIZE)];
    source.write(new Uint8Array(SIZE).fill(delay));
    device.execute(commands, { wait: gate, signal: copied, bindings: [source, target] });
    gate.signal();
    await setTimeout(delay);
    device.dealloca(source);
    device.allocate(SIZE).write(new Uint8Array(SIZE).fill(255));
    await copied.wait().then(
      () => assert.ok(everyByteIs(target.readSync(), delay)),
      (error) => assert.match(error.message, /after its deallocation/),
    );
  }
}

async function failureWithWorkBehindIt() {
  const devices = await Promise.all(Array.from({ length: 8 }, () => openDevice("local-task")));
  const models = await Promise.all(devices.map((device) => load(files.fenced, { device })));
  for (let repetition = 0; repetition < 50; repetition++) {
    const fences = [Fence.create()];
    const tensors = [ints(1, 2, 3, 4)];
    for (let link = 0; link < 32; link++) {
      fences.push(Fence.create());
      tensors.push(models[link % 8].callSync("add", [tensors[link], tensors[0], fences[link], fences[link + 1]]));
    }
    for (const each of tensors) each.dispose();
    fences[0].fail(new RtError("DATA_LOSS", `first cause ${repetition}`));
    for (const fence of fences) {
      await assert.rejects(fence.wait(), { code: "DATA_LOSS", message: `first cause ${repetition}` });
      fence.dispose();
    }
    for (const device of devices) assert.equal(device.statistics().liveBytes, 0);
  }
  assert.deepEqual(take(await models[7].call("add", [ints(1, 2, 3, 4), ints(1, 1, 1, 1)])), [2, 3, 4, 5]);
}

async function failureSaysWhatWhereAndWhy() {
  const trace = [];
  const model = await load(files.plain, { trace: (line) => trace.push(line) });
  await assert.rejects(model.call("look_up", [ints(1, 2, 3, 4), tensor(FAR_INDICES)]), (error) => {
    assert.equal(error.code, "OUT_OF_RANGE");
    assert.match(error.message, /look_up_dispatch_0/);
    assert.ok(error.backtrace.some((frame) => frame.function === "module.look_up"));
    return true;
  });
  assert.ok(trace.some((line) => line.includes("hal.fence.await")));
}

const scenarios = {
  bufferOutlivesDevice,
  workOutlivesDevice,
  moduleOutlivesItsBytes,
  deallocationRacesWithItsWork,
  deallocationComesTooEarly,
  failureWithWorkBehindIt,
  failureSaysWhatWhereAndWhy,
};
const before = balance();
await runScenario(scenarios);
await expectBalance(before);
