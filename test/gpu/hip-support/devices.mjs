// What the scripts of this folder share.
import assert from "node:assert/strict";
import { setImmediate, setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { memoryStatistics, openDevice } from "@rt/runtime";

const { values, positionals } = parseArgs({ allowPositionals: true, strict: false });
const before = memoryStatistics();

export const args = positionals;
export const options = values;

/** With graphs, which have more to go wrong. */
export function openHip(index) {
  return openDevice(`hip://${index}`, { hip_use_streams: false, ...options });
}

export function openEight() {
  return Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(openHip));
}

export function disposeAll(...resources) {
  for (const resource of resources.flat()) resource.dispose();
}

/** Queues let go of what they hold on their own threads, so a check of what is left may have to wait for them. */
export async function eventually(check) {
  for (let attempt = 0; attempt < 2000; attempt++) {
    try {
      return check();
    } catch {
      globalThis.gc();
      await (attempt < 5 ? setImmediate() : setTimeout(10));
    }
  }
  check();
}

export function assertDevicesBalance(devices) {
  return eventually(() => {
    for (const device of devices) {
      const { liveBytes, allocations, frees } = device.statistics();
      assert.deepEqual({ liveBytes, frees }, { liveBytes: 0, frees: allocations });
      assert(allocations > 0);
    }
  });
}

export function assertNothingLeft() {
  return eventually(() => assert.equal(memoryStatistics().liveObjects, before.liveObjects));
}
