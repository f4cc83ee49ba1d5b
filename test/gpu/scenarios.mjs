// Checks of the shared GPU core that need no kernel. CI runs them on the stand-in, and nvidia/ on a real GPU.
import assert from "node:assert/strict";
import { Fence } from "@rt/hal";

/** Whole numbers below a bound, the same for each seed. */
export function seededRandom(seed) {
  let state = seed * 2654435761 + 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
}

export function executeSync(device, commands, bindings = []) {
  const signal = Fence.create();
  try {
    device.execute(commands, { bindings, signal });
    signal.waitSync();
  } finally {
    signal.dispose();
  }
}

function randomBytes(random, length) {
  const bytes = Buffer.alloc(length);
  for (let index = 0; index < length; index++) bytes[index] = random(256);
  return bytes;
}

function assertSameBytes(actual, expected, what) {
  if (Buffer.compare(actual, expected) === 0) return;
  assert.fail(`${what} differs from byte ${expected.findIndex((byte, index) => byte !== actual[index])}`);
}

const CELL = 256;
const CELLS = 64;

/**
 * Commands on the cells of two buffers. No two between barriers touch one cell. `shape` picks the commands and the
 * barriers, and `detail` their offsets, lengths and data. Gives the same work as a function on host buffers.
 */
function recordRandom(commands, waves, shape, detail) {
  const actions = [];
  for (let wave = 0; wave < waves; wave++) {
    const free = Array.from({ length: 2 * CELLS }, (_, cell) => cell);
    for (let left = 1 + shape(3) ** 3; left > 0; left--) {
      const length = 8 * (2 + detail(20));
      const [source, target] = [0, 1].map(() => {
        const [cell] = free.splice(shape(free.length), 1);
        return { index: cell % 2, offset: (cell >> 1) * CELL + 8 * detail(8), length };
      });
      const part = (buffers, { index, offset }) => buffers[index].subarray(offset, offset + length);
      const kind = shape(4);
      if (kind === 0) {
        const pattern = randomBytes(detail, 8);
        const size = 1 << shape(4);
        commands.fill(target, BigInt.asUintN(8 * size, pattern.readBigUInt64LE()), size);
        actions.push((buffers) => part(buffers, target).fill(pattern.subarray(0, size)));
      } else if (kind === 1) {
        const data = randomBytes(detail, length);
        commands.update(target, data);
        actions.push((buffers) => part(buffers, target).set(data));
      } else {
        commands.copy(source, target);
        actions.push((buffers) => part(buffers, target).set(part(buffers, source)));
      }
    }
    commands.barrier();
  }
  commands.finalize();
  return (buffers) => actions.forEach((action) => action(buffers));
}

/** A buffer on the device, and what it should hold. */
function mirrored(device, random, length, hostVisible = false) {
  const buffer = device.allocate(length, { hostVisible });
  const host = randomBytes(random, length);
  buffer.write(host);
  return { buffer, host };
}

function checkAndDispose(pairs) {
  for (const [index, { buffer, host }] of pairs.entries()) {
    assertSameBytes(buffer.readSync(), host, `buffer ${index}`);
    buffer.dispose();
  }
}

const buffersOf = (pairs) => pairs.map(({ buffer }) => buffer);
const hostsOf = (pairs) => pairs.map(({ host }) => host);

export const scenarios = {
  "a long command buffer is replayed on other buffers each time"(device) {
    const random = seededRandom(1);
    const commands = device.createCommandBuffer();
    const mimic = recordRandom(commands, 300, random, random);
    for (let round = 0; round < 6; round++) {
      const pairs = [0, 1].map((index) => mirrored(device, random, CELLS * CELL, round >= 4 && index === 1));
      executeSync(device, commands, buffersOf(pairs));
      mimic(hostsOf(pairs));
      checkAndDispose(pairs);
      // The next buffers are then new allocations, perhaps at old addresses.
      if (round % 2 === 1) device.trim();
    }
    commands.dispose();
  },

  "new command buffers of one shape differ in offsets, lengths and data"(device) {
    const random = seededRandom(2);
    const pairs = [0, 1].map(() => mirrored(device, random, CELLS * CELL));
    for (let round = 0; round < 8; round++) {
      const commands = device.createCommandBuffer();
      recordRandom(commands, 40, seededRandom(3), random)(hostsOf(pairs));
      executeSync(device, commands, buffersOf(pairs));
      commands.dispose();
    }
    checkAndDispose(pairs);
  },

  "many runs of one command buffer are in flight at once"(device) {
    const random = seededRandom(4);
    const commands = device.createCommandBuffer();
    const mimic = recordRandom(commands, 10, random, random);
    const pairs = Array.from({ length: 7 }, () => mirrored(device, random, CELLS * CELL));
    let wait;
    for (let round = 0; round < 60; round++) {
      const chosen = [pairs[round % 7], pairs[(round + 3) % 7]];
      const signal = Fence.create();
      device.execute(commands, { bindings: buffersOf(chosen), wait, signal });
      mimic(hostsOf(chosen));
      wait?.dispose();
      wait = signal;
    }
    commands.dispose();
    wait.waitSync();
    wait.dispose();
    checkAndDispose(pairs);
  },

  "thousands of commands have no barrier between them"(device) {
    const count = 3000;
    const pair = mirrored(device, seededRandom(5), 4 * count);
    const commands = device.createCommandBuffer();
    for (let index = 0; index < count; index++) {
      commands.fill({ buffer: pair.buffer, offset: 4 * index, length: 4 }, index);
    }
    commands.finalize();
    for (let round = 0; round < 3; round++) {
      pair.buffer.write(pair.host);
      executeSync(device, commands);
    }
    for (let index = 0; index < count; index++) pair.host.writeUInt32LE(index, 4 * index);
    commands.dispose();
    checkAndDispose([pair]);
  },

  "fills of every pattern have odd offsets and lengths"(device) {
    const random = seededRandom(6);
    const patterns = [0x0123456789abcdefn, 0x0102030401020304n, 0x0102010201020102n, 0n];
    const pair = mirrored(device, random, 40_000);
    for (const size of [1, 2, 4, 8]) {
      for (let turn = 0; turn < 16; turn++) {
        const offset = size * random(8);
        const length = size * [0, 1, 3, 4097][turn % 4];
        const pattern = Buffer.alloc(8);
        pattern.writeBigUInt64LE(BigInt.asUintN(8 * size, patterns[turn >> 2]));
        const commands = device.createCommandBuffer().fill({ index: 0, length }, pattern.readBigUInt64LE(), size);
        executeSync(device, commands.finalize(), [{ buffer: pair.buffer, offset }]);
        pair.host.fill(pattern.subarray(0, size), offset, offset + length);
        assertSameBytes(pair.buffer.readSync(), pair.host, `a fill of ${length} bytes by ${size} at ${offset}`);
        commands.dispose();
      }
    }
    pair.buffer.dispose();
  },

  "transfers of every size pass through the pinned chunks"(device) {
    const chunk = 2 << 20;
    const noise = randomBytes(seededRandom(7), 65_537);
    for (const length of [1, 65_536, 65_537, chunk, 2 * chunk, 2 * chunk + 1, 5 * chunk + 3]) {
      const data = Buffer.alloc(length, noise);
      const buffer = device.allocate(length + 1);
      buffer.write(data, 1);
      assertSameBytes(buffer.readSync(1), data, `a transfer of ${length} bytes`);
      buffer.dispose();
    }
  },

  "a request for too much memory fails, and the device goes on"(device) {
    const expected = { code: "RESOURCE_EXHAUSTED", message: /allocate \d+ bytes of device memory.*out.?of.?memory/i };
    assert.throws(() => device.allocate(2 * device.info.memoryBytes), expected);
    checkAndDispose([mirrored(device, seededRandom(8), 100)]);
  },
};
