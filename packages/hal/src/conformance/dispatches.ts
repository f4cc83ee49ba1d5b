import assert from "node:assert/strict";
import type { Binding, Dispatch, Executable } from "../index.ts";
import { type Cases, reached, readWords } from "./trial.ts";

function scaleAdd(executable: Executable, count: number, constants: number[], ...bindings: Binding[]): Dispatch {
  return { executable, kernel: "scale_add", workgroups: [count], constants, bindings };
}

function counting(count: number): Int32Array {
  return Int32Array.from({ length: count }, (_, index) => index);
}

/** What `write_ids` leaves in a zeroed buffer of `length` elements. */
function ids([width, height, depth]: readonly number[], [columns, rows]: readonly number[], length: number): number[] {
  return Array.from({ length }, (_, place) => {
    const [x, y, z] = [place % columns, Math.floor(place / columns) % rows, Math.floor(place / columns / rows)];
    return x < width && y < height && z < depth ? x + (y << 8) + (z << 16) + (1 << 24) : 0;
  });
}

/** These need a driver that can load an executable, but not one that runs its kernels. */
export const executableCases: Cases = {
  "an executable names its kernels"(trial) {
    assert.deepEqual(trial.executable().kernels, ["scale_add", "write_ids"]);
  },

  "an executable that is cut short or of another format is refused"(trial) {
    const { format, bytes } = trial.kernels;
    const load = (name: string, length: number) => () => trial.device.loadExecutable(name, bytes.subarray(0, length));
    for (const length of [0, 3, 100]) assert.throws(load(format, length), { name: "RtError" });
    assert.throws(load("no-such-format", bytes.length), /no-such-format/);
  },

  async "a dispatch with too few bindings or constants is refused"(trial) {
    const [executable, buffer] = [trial.executable(), trial.zeros(64)];
    for (const dispatch of [scaleAdd(executable, 1, [1, 1], buffer), scaleAdd(executable, 1, [1], buffer, buffer)]) {
      await assert.rejects(async () => trial.finish(trial.commands().dispatch(dispatch)), /scale_add/);
    }
  },
};

export const dispatchCases: Cases = {
  async "a kernel gets its constants and bindings"(trial) {
    const [input, output] = [trial.buffer(counting(20)), trial.zeros(80)];
    const bindings = [
      { buffer: input, offset: 64 },
      { buffer: output, offset: 64 },
    ];
    await trial.finish(trial.commands().dispatch(scaleAdd(trial.executable(), 3, [-2, 5], ...bindings)));
    assert.deepEqual(readWords(output), [...new Int32Array(16), -27, -29, -31, 0]);
  },

  async "every workgroup of a grid runs with its own id"(trial) {
    const executable = trial.executable();
    const grids = ["1x1x1", "7x1x1", "1x5x1", "1x1x3", "3x4x5", "101x37x13", "0x2x2", "2x0x2", "2x2x0"];
    for (const workgroups of grids.map((grid) => grid.split("x").map(Number))) {
      // One more each way, where a stray workgroup would show.
      const constants = [workgroups[0] + 1, workgroups[1] + 1];
      const length = workgroups.reduce((product, count) => product * (count + 1), 1);
      const output = trial.zeros(4 * length);
      await trial.finish(
        trial.commands().dispatch({ executable, kernel: 1, workgroups, constants, bindings: [output] }),
      );
      assert.deepEqual(readWords(output), ids(workgroups, constants, length));
    }
  },

  async "an indirect dispatch reads its count when it starts"(trial) {
    const [output, counts] = [trial.zeros(4 * 100), trial.zeros(16)];
    const workgroups = { buffer: counts, offset: 4, length: 12 };
    const commands = trial.commands().fill(output, 0).copy({ index: 0 }, workgroups).barrier();
    const [executable, constants] = [trial.executable(), [5, 5]];
    commands.dispatch({ executable, kernel: "write_ids", workgroups, constants, bindings: [output] }).finalize();
    for (const grid of ["4x3x2", "0x1x1", "1x1x1", "5x5x2", "2x1x3"].map((text) => text.split("x").map(Number))) {
      await reached(trial.submit(commands, { bindings: [trial.buffer(Uint32Array.from(grid))] }));
      assert.deepEqual(readWords(output), ids(grid, constants, 100));
    }
  },

  async "barriers order a chain of dispatches, run after run"(trial) {
    const executable = trial.executable();
    for (const count of [2, 20_000]) {
      const commands = trial.commands();
      let expected = counting(count);
      for (let step = 0; step < 20; step++) {
        const places = [{ index: step % 2 }, { index: 1 - (step % 2) }];
        commands.dispatch(scaleAdd(executable, count, [3, step], ...places)).barrier();
        expected = expected.map((value) => Math.imul(value, 3) + step);
      }
      commands.finalize();
      // A driver may plan, measure or record a graph on the first runs.
      for (let run = 0; run < 6; run++) {
        const bindings = [trial.buffer(counting(count)), trial.zeros(4 * count)];
        await reached(trial.submit(commands, { bindings }));
        assert.deepEqual(readWords(bindings[0]), [...expected]);
      }
    }
  },

  async "dispatches and transfers with no barrier between them all run"(trial) {
    const executable = trial.executable();
    const input = trial.buffer(counting(30_000));
    const counts = [1, 30_000, 7, 0, 999];
    const outputs = counts.map(() => trial.zeros(input.byteLength));
    const copy = trial.zeros(input.byteLength);
    const commands = trial.commands().copy(input, copy);
    counts.forEach((count, index) => commands.dispatch(scaleAdd(executable, count, [index, 1], input, outputs[index])));
    await trial.finish(commands);
    assert.deepEqual(readWords(copy), [...counting(30_000)]);
    counts.forEach((count, index) => {
      assert.deepEqual(readWords(outputs[index]), [...counting(30_000).map((x) => (x < count ? x * index + 1 : 0))]);
    });
  },

  async "a dispatch outlives its executable and its device"(trial) {
    const [executable, input, output, gate] = [trial.executable(), trial.zeros(8), trial.zeros(8), trial.fence()];
    const commands = trial.commands().dispatch(scaleAdd(executable, 2, [0, 9], input, output));
    executable.dispose();
    const done = trial.submit(commands.finalize(), { wait: gate });
    for (const resource of [commands, input, trial.device]) resource.dispose();
    gate.signal();
    await reached(done);
    assert.deepEqual(readWords(output), [9, 9]);
  },
};
