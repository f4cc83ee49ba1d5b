import assert from "node:assert/strict";
import { Fence, Semaphore } from "../index.ts";
import { assertBytes, assertPending, type Cases, reached, sampleBytes } from "./trial.ts";

export const orderingCases: Cases = {
  async "work waits for the host's signal"(trial) {
    const gate = trial.fence();
    const buffer = trial.zeros(4);
    const done = trial.submit(trial.commands().fill(buffer, 3, 1).finalize(), { wait: gate });
    await assertPending(done);
    assertBytes(buffer.readSync(), [0, 0, 0, 0]);
    gate.signal();
    done.waitSync();
    assertBytes(buffer.readSync(), [3, 3, 3, 3]);
  },

  async "work that is submitted backwards runs in the order of its timeline"(trial) {
    const steps = 20;
    const timeline = trial.own(Semaphore.create());
    const at = (value: number): Fence => trial.own(timeline.at(value));
    const buffer = trial.zeros(steps + 1);
    buffer.write(Uint8Array.of(77));
    for (let step = steps; step >= 1; step--) {
      const commands = trial.commands().copy({ buffer, offset: step - 1, length: 1 }, { buffer, offset: step });
      trial.submit(commands.finalize(), { wait: at(step), signal: at(step + 1) });
    }
    timeline.signal(1);
    await reached(at(steps + 1));
    assert.equal(timeline.query(), steps + 1);
    assertBytes(buffer.readSync(), new Uint8Array(steps + 1).fill(77));
  },

  async "blocked work does not hold up later work"(trial) {
    const gate = trial.fence();
    const [early, late] = [trial.zeros(4), trial.zeros(4)];
    const blocked = trial.submit(trial.commands().copy(late, early).finalize(), { wait: gate });
    await trial.finish(trial.commands().fill(late, 6, 1), { signal: gate });
    await reached(blocked);
    assertBytes(early.readSync(), [6, 6, 6, 6]);
  },

  async "a joined fence waits for all its parts"(trial) {
    const parts = [trial.fence(), trial.fence(), trial.fence()];
    const done = trial.fence();
    trial.device.barrier({ wait: trial.own(Fence.join(parts)), signal: done });
    for (const part of parts) {
      await assertPending(done);
      part.signal();
    }
    await reached(done);
  },

  async "two devices take turns on one timeline"(trial) {
    const devices = [trial.device, trial.openDevice()];
    const content = sampleBytes(50_000);
    const timeline = trial.own(Semaphore.create());
    const at = (value: number): Fence => trial.own(timeline.at(value));
    let source = trial.buffer(content);
    for (let step = 1; step <= 8; step++) {
      const device = devices[step % 2];
      const target = trial.zeros(content.length, device);
      const commands = trial.commands(device).copy(source, target).finalize();
      trial.submit(commands, { wait: at(step), signal: at(step + 1) }, device);
      source = target;
    }
    timeline.signal(1);
    await reached(at(9));
    assertBytes(source.readSync(), content);
  },

  "a blocking wait that nothing can end throws"(trial) {
    const gate = trial.fence();
    const done = trial.submit(trial.commands().finalize(), { wait: gate });
    assert.throws(() => done.waitSync(), { code: "FAILED_PRECONDITION" });
    gate.signal();
    done.waitSync();
  },

  async "a failure skips the work behind it, and reaches every fence with its first cause"(trial) {
    const gate = trial.fence();
    const buffer = trial.zeros(4);
    const commands = trial.commands().fill(buffer, 1, 1).finalize();
    const fences = [gate];
    for (let step = 0; step < 10; step++) fences.push(trial.submit(commands, { wait: fences[step] }));
    gate.fail(new Error("the first cause"));
    for (const fence of fences.reverse()) await assert.rejects(reached(fence), /the first cause/);
    assertBytes(buffer.readSync(), [0, 0, 0, 0]);

    await reached(trial.submit(commands));
    assertBytes(buffer.readSync(), [1, 1, 1, 1]);
  },

  async "a failure between alloca and dealloca frees the memory"(trial) {
    const [allocated, gate, freed] = [trial.fence(), trial.fence(), trial.fence()];
    const scratch = trial.own(trial.device.alloca(4096, { signal: allocated }));
    await reached(allocated);
    const commands = trial.commands().fill(scratch, 1).finalize();
    trial.device.dealloca(scratch, { wait: trial.submit(commands, { wait: gate }), signal: freed });
    gate.fail(new Error("stopped"));
    await assert.rejects(reached(freed), /stopped/);
  },

  async "work on a deallocated buffer fails"(trial) {
    const [allocated, freed] = [trial.fence(), trial.fence()];
    const scratch = trial.own(trial.device.alloca(64, { signal: allocated }));
    const commands = trial.commands().fill(scratch, 1).finalize();
    trial.device.dealloca(scratch, { wait: allocated, signal: freed });
    await assert.rejects(async () => reached(trial.submit(commands, { wait: freed })), { code: "FAILED_PRECONDITION" });
  },

  async "an alloca that cannot be met fails its fence or its call"(trial) {
    const allocated = trial.fence();
    await assert.rejects(
      async () => {
        trial.own(trial.device.alloca(2 ** 50, { signal: allocated }));
        await reached(allocated);
      },
      { code: "RESOURCE_EXHAUSTED" },
    );
  },
};
