import assert from "node:assert/strict";
import { assertBytes, assertPending, type Cases, reached, sampleBytes } from "./trial.ts";

export const memoryCases: Cases = {
  async "buffers of many sizes keep what is written"(trial) {
    const contents = [0, 1, 63, 64, 65, 4096, 300_001, 3_000_001].map((size) => sampleBytes(size, size));
    const buffers = contents.map((content) => trial.buffer(content));
    for (const [index, buffer] of buffers.entries()) {
      assertBytes(buffer.readSync(), contents[index]);
      assertBytes(await buffer.read(), contents[index]);
    }
  },

  "a write at an odd offset changes only its own bytes"(trial) {
    const buffer = trial.zeros(8);
    buffer.write(Uint8Array.of(1, 2, 3), 3);
    assertBytes(buffer.readSync(), [0, 0, 0, 1, 2, 3, 0, 0]);
    assertBytes(buffer.readSync(4, 3), [2, 3, 0]);
  },

  async "a subspan is the same memory"(trial) {
    const buffer = trial.zeros(8);
    await trial.finish(trial.commands().fill(trial.own(buffer.subspan(2, 4)), 9, 1));
    assertBytes(buffer.readSync(), [0, 0, 9, 9, 9, 9, 0, 0]);
  },

  "a range past the end is refused"(trial) {
    const buffer = trial.zeros(8);
    assert.throws(() => buffer.readSync(4, 5), { code: "OUT_OF_RANGE" });
    assert.throws(() => buffer.write(new Uint8Array(2), 7), { code: "OUT_OF_RANGE" });
  },

  async "both the host and the device reach host-visible memory"(trial) {
    const visible = trial.own(trial.device.allocate(256, { hostVisible: true }));
    const mapped = trial.own(visible.map());
    const other = trial.zeros(256);
    visible.write(sampleBytes(256));
    await trial.finish(trial.commands().copy(visible, other).barrier().fill(visible, 5, 1));
    assertBytes(other.readSync(), sampleBytes(256));
    assert.equal(mapped.byteLength, 256);
    assertBytes(visible.readSync(), new Uint8Array(256).fill(5));
  },

  "an absurd size is refused, and the device goes on"(trial) {
    assert.throws(() => trial.device.allocate(2 ** 50), { code: "RESOURCE_EXHAUSTED" });
    assertBytes(trial.buffer(sampleBytes(64)).readSync(), sampleBytes(64));
  },

  "statistics follow buffers, and trim empties the pool"({ device }) {
    const buffer = device.allocate(100_000);
    assert.ok(device.statistics().liveBytes >= 100_000);
    buffer.dispose();
    device.trim();
    const { liveBytes, pooledBytes, allocations, frees } = device.statistics();
    assert.deepEqual({ liveBytes, pooledBytes, frees }, { liveBytes: 0, pooledBytes: 0, frees: allocations });
  },

  async "commands can name an alloca before it has memory"(trial) {
    const [start, allocated, freed] = [trial.fence(), trial.fence(), trial.fence()];
    const result = trial.zeros(1000);
    const scratch = trial.own(trial.device.alloca(1000, { wait: start, signal: allocated }));
    const commands = trial.commands().fill(scratch, 7, 1).barrier().copy(scratch, result).finalize();
    trial.device.dealloca(scratch, { wait: trial.submit(commands, { wait: allocated }), signal: freed });
    await assertPending(allocated);
    start.signal();
    await reached(freed);
    assertBytes(result.readSync(), new Uint8Array(1000).fill(7));
  },

  async "memory is not reused before its dealloca's wait is met"(trial) {
    const [allocated, gate, freed, allocatedAgain] = [trial.fence(), trial.fence(), trial.fence(), trial.fence()];
    const first = trial.own(trial.device.alloca(4096, { signal: allocated }));
    await trial.finish(trial.commands().fill(first, 1, 1), { wait: allocated });
    const result = trial.zeros(4096);
    const copied = trial.submit(trial.commands().copy(first, result).finalize(), { wait: gate });
    trial.device.dealloca(first, { wait: copied, signal: freed });
    first.dispose();

    const second = trial.own(trial.device.alloca(4096, { signal: allocatedAgain }));
    await trial.finish(trial.commands().fill(second, 2, 1), { wait: allocatedAgain });
    gate.signal();
    await reached(freed);
    assertBytes(result.readSync(), new Uint8Array(4096).fill(1));
  },

  async "a loop of alloca and dealloca does not pile up memory"(trial) {
    const size = 1 << 20;
    let last = trial.fence();
    last.signal();
    for (let round = 0; round < 50; round++) {
      const allocated = trial.fence();
      const scratch = trial.own(trial.device.alloca(size, { wait: last, signal: allocated }));
      const filled = trial.submit(trial.commands().fill(scratch, round).finalize(), { wait: allocated });
      last = trial.fence();
      trial.device.dealloca(scratch, { wait: filled, signal: last });
      await reached(last);
    }
    const { liveBytes, peakBytes } = trial.device.statistics();
    assert.equal(liveBytes, 0);
    assert.ok(peakBytes < 3 * size, `the peak was ${peakBytes} bytes`);
  },
};
