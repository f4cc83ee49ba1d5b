import assert from "node:assert/strict";
import { assertBytes, type Cases, reached, sampleBytes } from "./trial.ts";

const PATTERN = 0x8877665544332211n;
const PATTERN_BYTES = Uint8Array.of(0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88);
/** Enough for a driver to split, and no multiple of anything that it would split by. */
const LARGE = 5_000_008;

export const transferCases: Cases = {
  async "an empty command buffer signals"(trial) {
    const done = trial.submit(trial.commands().barrier().barrier().finalize());
    await reached(done);
    assert.equal(done.query(), true);
  },

  async "fills of each pattern length change only their range"(trial) {
    for (const width of [1, 2, 4, 8]) {
      for (const length of [0, width, 13 * width, LARGE]) {
        const offset = 3 * width;
        const buffer = trial.zeros(offset + length + 16);
        await trial.finish(trial.commands().fill({ buffer, offset, length }, PATTERN, width));
        const expected = Buffer.alloc(buffer.byteLength).fill(PATTERN_BYTES.slice(0, width), offset, offset + length);
        assertBytes(buffer.readSync(), expected);
      }
    }
  },

  async "an update takes its data when it is recorded"(trial) {
    for (const length of [0, 1, 7, 1000, 200_001]) {
      const data = sampleBytes(length);
      const buffer = trial.zeros(length + 8);
      const commands = trial.commands().update({ buffer, offset: 3 }, data);
      const expected = new Uint8Array(length + 8);
      expected.set(data, 3);
      data.fill(0xff);
      await trial.finish(commands);
      assertBytes(buffer.readSync(), expected);
    }
  },

  async "copies at odd offsets change only their range"(trial) {
    const content = sampleBytes(LARGE + 8);
    const source = trial.buffer(content);
    for (const length of [0, 1, 61, 4096, LARGE]) {
      const target = trial.zeros(length + 8);
      await trial.finish(trial.commands().copy({ buffer: source, offset: 5, length }, { buffer: target, offset: 3 }));
      const expected = new Uint8Array(length + 8);
      expected.set(content.subarray(5, 5 + length), 3);
      assertBytes(target.readSync(), expected);
    }
  },

  async "a copy within one buffer works unless it overlaps"(trial) {
    const buffer = trial.buffer(Uint8Array.of(1, 2, 3, 4, 5, 6));
    await trial.finish(trial.commands().copy({ buffer, length: 3 }, { buffer, offset: 3 }));
    const overlapping = trial.commands().copy({ buffer, length: 4 }, { buffer, offset: 2 });
    await assert.rejects(trial.finish(overlapping), { code: "INVALID_ARGUMENT" });
    assertBytes(buffer.readSync(), [1, 2, 3, 1, 2, 3]);
  },

  async "barriers order a chain of copies"(trial) {
    const content = sampleBytes(400_000);
    const buffers = [trial.buffer(content), ...Array.from({ length: 8 }, () => trial.zeros(content.length))];
    const commands = trial.commands();
    for (let step = 1; step < buffers.length; step++) {
      commands.copy(buffers[step - 1], buffers[step]).barrier();
      commands.fill(buffers[step - 1], step, 1).barrier();
    }
    await trial.finish(commands);
    assertBytes(buffers[8].readSync(), content);
    assertBytes(buffers[7].readSync(), new Uint8Array(content.length).fill(8));
  },

  async "hundreds of commands with no barrier all run"(trial) {
    const [count, length] = [250, 4000];
    const buffer = trial.zeros(count * length);
    const expected = new Uint8Array(count * length);
    const commands = trial.commands();
    for (let index = 0; index < count; index++) {
      commands.fill({ buffer, offset: index * length, length }, index + 1, 1);
      expected.fill(index + 1, index * length, (index + 1) * length);
    }
    await trial.finish(commands);
    assertBytes(buffer.readSync(), expected);
  },

  async "a command buffer runs again with other binding tables"(trial) {
    const commands = trial.commands();
    commands.fill({ index: 2 }, 0xee, 1).barrier().copy({ index: 0, offset: 4, length: 8 }, { index: 2, offset: 2 });
    commands.update({ index: 2, offset: 11 }, Uint8Array.of(42)).finalize();
    const runs = [1, 2, 3, 4, 5, 6].map((seed) => {
      const content = sampleBytes(32, seed);
      const target = trial.zeros(12 + seed);
      const bindings = [{ buffer: trial.buffer(content), offset: seed }, null, target];
      return { seed, content, target, done: trial.submit(commands, { bindings }) };
    });
    for (const { seed, content, target, done } of runs) {
      await reached(done);
      const copied = content.subarray(seed + 4, seed + 12);
      assertBytes(target.readSync(), [0xee, 0xee, ...copied, 0xee, 42, ...new Uint8Array(seed).fill(0xee)]);
    }
  },

  async "a binding table that is short or too small is refused"(trial) {
    const commands = trial.commands().fill({ index: 1, length: 16 }, 1, 1).finalize();
    const [small, large] = [trial.zeros(8), trial.zeros(16)];
    const run = async (...bindings: (typeof small)[]): Promise<void> => reached(trial.submit(commands, { bindings }));
    await assert.rejects(run(large), { code: "INVALID_ARGUMENT" });
    await assert.rejects(run(large, small), { code: "OUT_OF_RANGE" });
    await run(small, large);
    assertBytes(small.readSync(), new Uint8Array(8));
    assertBytes(large.readSync(), new Uint8Array(16).fill(1));
  },

  async "a copy may read another device's memory"(trial) {
    const content = sampleBytes(100_000);
    const target = trial.zeros(content.length);
    await trial.finish(trial.commands().copy(trial.buffer(content, trial.openDevice()), target));
    assertBytes(target.readSync(), content);
  },
};
