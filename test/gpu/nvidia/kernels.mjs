// Checks of the CUDA driver with kernels whose effects are known, written in PTX.
import assert from "node:assert/strict";
import { startProfile } from "@rt/hal";
import { writeContainer } from "../../support/gpu-container.mjs";
import { executeSync } from "../scenarios.mjs";

const PTX = `
.version 7.6
.target sm_52
.address_size 64

// target[i] = 3 * source[i] + addend, for workgroup i
.visible .entry step(.param .u64 source, .param .u64 target, .param .u32 addend) {
  .reg .u64 %from, %to, %offset;
  .reg .u32 %index, %value, %extra;
  ld.param.u64 %from, [source];
  ld.param.u64 %to, [target];
  ld.param.u32 %extra, [addend];
  mov.u32 %index, %ctaid.x;
  mul.wide.u32 %offset, %index, 4;
  add.u64 %from, %from, %offset;
  add.u64 %to, %to, %offset;
  ld.u32 %value, [%from];
  mad.lo.u32 %value, %value, 3, %extra;
  st.u32 [%to], %value;
  ret;
}

// Spins for a millisecond, and stores the times of its start and end.
.visible .entry linger(.param .u64 times) {
  .reg .u64 %to, %start, %now, %spent;
  .reg .pred %early;
  ld.param.u64 %to, [times];
  mov.u64 %start, %globaltimer;
again:
  mov.u64 %now, %globaltimer;
  sub.u64 %spent, %now, %start;
  setp.lt.u64 %early, %spent, 1000000;
  @%early bra again;
  st.u64 [%to], %start;
  st.u64 [%to+8], %now;
  ret;
}

.visible .entry stray() {
  .reg .u64 %to;
  mov.u64 %to, 64;
  st.global.u32 [%to], 1;
  ret;
}
`;

const KERNELS = [{ name: "step", bindings: 2, constants: 1 }, { name: "linger", bindings: 1 }, { name: "stray" }];
const load = (device, ptx = PTX) => device.loadExecutable("cuda-nvptx-fb", writeContainer("CDA1", [ptx], KERNELS));
const wordsOf = (buffer) => new Uint32Array(buffer.readSync().buffer);

function bufferOf(device, words) {
  const buffer = device.allocate(4 * words.length);
  buffer.write(Uint32Array.from(words));
  return buffer;
}

export const kernelScenarios = {
  "a graph of 2,000 kernels follows their grids, constants and addresses"(device) {
    const executable = load(device);
    for (let round = 0; round < 6; round++) {
      const expected = Uint32Array.from({ length: 16 }, (_, index) => index + round);
      const buffer = bufferOf(device, expected);
      const commands = device.createCommandBuffer();
      for (let at = 0; at < 2000; at++) {
        const count = 1 + ((at + round) % 16);
        const constants = [at * (round >> 1)];
        commands.dispatch({ executable, kernel: "step", workgroups: [count], constants, bindings: [buffer, buffer] });
        commands.barrier();
        for (let index = 0; index < count; index++) expected[index] = 3 * expected[index] + constants[0];
      }
      executeSync(device, commands.finalize());
      assert.deepEqual(wordsOf(buffer), expected);
      commands.dispose();
    }
  },

  "an indirect dispatch reads the grid that an earlier kernel wrote"(device) {
    const step = { executable: load(device), kernel: "step", constants: [1] };
    const [seed, grid, values] = [
      [1, 0, 0],
      [0, 0, 0],
      [5, 5, 5, 5, 5],
    ].map((words) => bufferOf(device, words));
    const commands = device.createCommandBuffer();
    commands.dispatch({ ...step, workgroups: grid, bindings: [values, values] }).barrier();
    commands.dispatch({ ...step, workgroups: [3], bindings: [seed, grid] }).barrier();
    commands.dispatch({ ...step, workgroups: [7, 0], bindings: [values, values] }).barrier();
    commands.dispatch({ ...step, workgroups: grid, bindings: [values, values] });
    executeSync(device, commands.finalize());
    assert.deepEqual([...wordsOf(values)], [16, 16, 16, 16, 5]);
  },

  "a launch that the device refuses names its kernel, and the device goes on"(device) {
    const buffer = bufferOf(device, [1]);
    const step = { executable: load(device), kernel: "step", constants: [1], bindings: [buffer, buffer] };
    const tooTall = device.createCommandBuffer();
    for (let count = 0; count < 4; count++) tooTall.dispatch({ ...step, workgroups: [1, 70_000] }).barrier();
    tooTall.finalize();
    const message = /kernel step with 1x70000x1 workgroups.*CUDA_ERROR_INVALID_VALUE/;
    for (let round = 0; round < 3; round++) assert.throws(() => executeSync(device, tooTall), { message });
    executeSync(
      device,
      device
        .createCommandBuffer()
        .dispatch({ ...step, workgroups: [1] })
        .finalize(),
    );
    assert.deepEqual([...wordsOf(buffer)], [4]);
  },

  "bad PTX is refused with its compiler's words"(device) {
    assert.throws(() => load(device, PTX.replace("mad.lo", "mud.lo")), { code: "INVALID_ARGUMENT", message: /mud/ });
    assert.throws(() => load(device, PTX.replace("sm_52", "sm_990")), { code: "INCOMPATIBLE", message: /sm_990/ });
  },

  "a profile has the time of each kernel"(device) {
    const linger = { executable: load(device), kernel: "linger", workgroups: [1], bindings: [device.allocate(16)] };
    const commands = device.createCommandBuffer().dispatch(linger).barrier().dispatch(linger).finalize();
    const profile = startProfile();
    executeSync(device, commands);
    const [first, second, extra] = profile.stop().filter(({ kind }) => kind === "kernel");
    assert.deepEqual([first.name, second.name, extra], ["linger", "linger", undefined]);
    assert.ok(first.end - first.start > 900 && second.start >= first.end, JSON.stringify([first, second]));
  },
};

/** Tools that watch a GPU run one kernel at a time, so this is not for them. */
export const overlapScenarios = {
  "kernels with no barrier between them overlap in a graph"(device) {
    const executable = load(device);
    const buffer = device.allocate(48);
    const commands = device.createCommandBuffer();
    for (const offset of [0, 16, 32]) {
      if (offset === 32) commands.barrier();
      commands.dispatch({ executable, kernel: "linger", workgroups: [1], bindings: [{ buffer, offset }] });
    }
    commands.finalize();
    for (let round = 0; round < 3; round++) executeSync(device, commands);
    const [startA, endA, startB, endB, startC] = new BigUint64Array(buffer.readSync().buffer);
    assert.ok(startA < endB && startB < endA, "the first two ran one after the other");
    assert.ok(startC >= endA && startC >= endB, "the third did not wait at the barrier");
  },
};

/** It leaves the process unable to use the GPU. `message` must match the error. */
export function checkFault(device, message) {
  const executable = load(device);
  const buffer = bufferOf(device, [1]);
  const commands = device.createCommandBuffer();
  commands.dispatch({ executable, kernel: "step", workgroups: [1], constants: [1], bindings: [buffer, buffer] });
  commands
    .barrier()
    .dispatch({ executable, kernel: "stray", workgroups: [1], bindings: [] })
    .finalize();
  for (let round = 0; round < 2; round++) {
    assert.throws(() => executeSync(device, commands), { code: "OUT_OF_RANGE", message });
  }
  assert.throws(() => buffer.readSync(), { message: /CUDA_ERROR_ILLEGAL_ADDRESS/ });
  for (const resource of [commands, buffer, executable]) resource.dispose();
}
