// Ways of using 8 devices in which a wrong lifetime shows. The arguments name one, and say how often to repeat it.
import assert from "node:assert/strict";
import { Fence, Semaphore } from "@rt/runtime";
import { args, assertDevicesBalance, assertNothingLeft, disposeAll, openEight } from "./devices.mjs";

const WORDS = 256;
const BYTES = 4 * WORDS;
const repetitions = Number(args[1]);

const wordsOf = (bytes) => new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);

async function assertFilled(buffer, value) {
  assert.deepEqual(wordsOf(await buffer.read()), new Uint32Array(WORDS).fill(value));
}

/** Queues `work` between two values of a timeline. */
function between(timeline, from, work) {
  const order = { wait: timeline.at(from), signal: timeline.at(from + 1) };
  const result = work(order);
  disposeAll(order.wait, order.signal);
  return result;
}

async function reach(timeline, value) {
  const fence = timeline.at(value);
  await fence.wait().finally(() => fence.dispose());
}

/** Copies binding 0 to binding 1 by way of binding 2, in enough steps to be worth a graph. */
function recordRelay(device) {
  const commands = device.createCommandBuffer().copy({ index: 0, length: BYTES }, { index: 2, length: BYTES });
  commands.fill({ index: 1, length: BYTES }, -1).barrier();
  for (let offset = 0, length = BYTES / 4; offset < BYTES; offset += length) {
    commands.copy({ index: 2, offset, length }, { index: 1, offset, length });
  }
  return commands.finalize();
}

/** One command buffer on each device hands a value round all of them, with new buffers each time. */
async function reusedCommandBuffers(devices) {
  const relays = devices.map(recordRelay);
  const timeline = Semaphore.create();
  for (let step = 0, repetition = 0; repetition < repetitions; repetition++) {
    let source = devices[7].allocate(BYTES);
    source.write(new Uint32Array(WORDS).fill(repetition));
    devices.forEach((device, index) => {
      const bindings = [source, device.allocate(BYTES), device.allocate(BYTES)];
      between(timeline, step++, (order) => device.execute(relays[index], { ...order, bindings }));
      disposeAll(source, bindings[2]);
      source = bindings[1];
    });
    await reach(timeline, step);
    await assertFilled(source, repetition);
    source.dispose();
  }
  disposeAll(relays, timeline);
}

/** Queues alloca, use and dealloca, and drops the buffer at once. Unordered, the dealloca does not wait for the use. */
async function useTransient(device, value, isOrdered) {
  const timeline = Semaphore.create();
  const startsAtOnce = value % 2 === 0;
  if (startsAtOnce) timeline.signal(1);
  const [result, freed] = [device.allocate(BYTES), Fence.create()];
  const transient = between(timeline, 1, (order) => device.alloca(BYTES, order));
  const commands = device
    .createCommandBuffer()
    .fill({ index: 0 }, value)
    .barrier()
    .copy({ index: 0 }, result)
    .finalize();
  between(timeline, 2, (order) => device.execute(commands, { ...order, bindings: [transient] }));
  const wait = timeline.at(isOrdered ? 3 : 2);
  device.dealloca(transient, { wait, signal: freed });
  disposeAll(transient, commands, wait);
  if (!startsAtOnce) timeline.signal(1);
  try {
    await reach(timeline, 3);
    await assertFilled(result, value);
  } catch (error) {
    // Work that loses the race may fail, but must never see another buffer's bytes.
    if (isOrdered || error.code !== "FAILED_PRECONDITION") throw error;
  }
  await freed.wait();
  disposeAll(result, freed, timeline);
}

async function deallocaRace(devices) {
  for (let repetition = 0; repetition < repetitions; repetition += 4) {
    const uses = devices.flatMap((device) =>
      [0, 1, 2, 3].map((index) => useTransient(device, repetition + index, index < 2)),
    );
    await Promise.all(uses);
  }
}

/** Buffers outlive their devices with work still queued. Some are then disposed, and the others left to the collector. */
async function buffersAfterDevices() {
  for (let repetition = 0; repetition < repetitions; repetition += 50) {
    const devices = await openEight();
    const pending = devices.map((device, index) => {
      const [buffer, done] = [device.allocate(BYTES, { hostVisible: index % 4 === 0 }), Fence.create()];
      const commands = device.createCommandBuffer().fill(buffer, index).finalize();
      device.execute(commands, { signal: done });
      disposeAll(commands, device);
      return { buffer, done };
    });
    // The last two are dropped while their work may still be running.
    disposeAll(Object.values(pending.pop()));
    pending.pop();
    for (const [index, { buffer, done }] of pending.entries()) {
      await done.wait();
      await assertFilled(buffer, index);
      if (index % 2 === 0) disposeAll(buffer, done);
    }
  }
}

async function withDevices(scenario) {
  const devices = await openEight();
  await scenario(devices);
  await assertDevicesBalance(devices);
  disposeAll(devices);
}

const SCENARIOS = {
  "reused command buffers": () => withDevices(reusedCommandBuffers),
  "dealloca racing with its work": () => withDevices(deallocaRace),
  "buffers dropped after their device": buffersAfterDevices,
};
await SCENARIOS[args[0]]();
await assertNothingLeft();
