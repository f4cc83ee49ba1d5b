import assert from "node:assert/strict";
import { assertBytes, type Cases, reached, sampleBytes } from "./trial.ts";

function* permutations<T>(items: readonly T[]): Generator<T[]> {
  if (items.length === 0) yield [];
  for (const [index, item] of items.entries()) {
    for (const rest of permutations(items.filter((_, other) => other !== index))) yield [item, ...rest];
  }
}

export const disposalCases: Cases = {
  "a buffer outlives its device"(trial) {
    const buffer = trial.buffer(sampleBytes(1000));
    trial.device.dispose();
    assertBytes(buffer.readSync(), sampleBytes(1000));
    assert.throws(() => trial.device.allocate(1), { code: "FAILED_PRECONDITION" });
  },

  async "queued work survives every order of disposal"(trial) {
    const content = sampleBytes(1000);
    for (const order of permutations(["device", "source", "commands", "gate"] as const)) {
      const device = trial.openDevice();
      const [source, target] = [trial.buffer(content, device), trial.zeros(content.length, device)];
      const commands = trial.commands(device).copy({ index: 0 }, target).finalize();
      const gate = trial.fence();
      const done = trial.submit(commands, { wait: gate, bindings: [source] }, device);
      for (const name of order) {
        if (name === "gate") gate.signal();
        ({ device, source, commands, gate })[name].dispose();
      }
      await reached(done);
      assertBytes(target.readSync(), content);
      target.dispose();
    }
  },

  "everything may be disposed while work is running"(trial) {
    const buffer = trial.own(trial.device.allocate(8 << 20));
    const commands = trial.commands().fill(buffer, 1).barrier().fill(buffer, 2).finalize();
    // The trial disposes of all this at once, and checks that nothing is left.
    for (let count = 0; count < 4; count++) trial.submit(commands);
  },

  async "a disposed buffer's memory goes to nobody else while work reads it"(trial) {
    const content = sampleBytes(4096);
    const [source, target, gate] = [trial.buffer(content), trial.zeros(4096), trial.fence()];
    const commands = trial.commands().copy(source, target).finalize();
    const done = trial.submit(commands, { wait: gate });
    source.dispose();
    commands.dispose();
    for (let count = 0; count < 4; count++) trial.zeros(4096);
    gate.signal();
    await reached(done);
    assertBytes(target.readSync(), content);
  },
};
