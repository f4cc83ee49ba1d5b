import assert from "node:assert/strict";
import { setImmediate, setTimeout } from "node:timers/promises";
import { memoryStatistics } from "@rt/base";
import { hostMemory, trimPool } from "@rt/hal/internal";
import { tensor } from "@rt/runtime";

export const files = JSON.parse(process.env.RT_TEST_FILES);

export const ints = (...values) => tensor(Int32Array.from(values));
export const ones = (n) => tensor(new Float32Array(n * n).fill(1), [n, n]);
export const FAR_INDICES = BigInt64Array.of(0n, 1n << 50n, 2n, 3n);

/** Reads a result, and disposes it. */
export function take(result) {
  const values = [...result.readSync()];
  result.dispose();
  return values;
}

export async function collect() {
  globalThis.gc();
  await setImmediate();
}

/** What must be the same before and after. */
export function balance() {
  trimPool(hostMemory.id);
  const { liveAllocations, liveBytes, mappedBytes, liveObjects } = memoryStatistics();
  return { liveAllocations, liveBytes, mappedBytes, liveObjects };
}

/** Work that was cut off ends on other threads, and views are freed on later turns, so this gives them time. */
export async function expectBalance(before, { collecting = true } = {}) {
  for (let attempt = 0; attempt < 500 && JSON.stringify(balance()) !== JSON.stringify(before); attempt++) {
    if (collecting) globalThis.gc();
    await setTimeout(attempt);
  }
  assert.deepEqual(balance(), before);
}

/** Runs the scenario that the command line names, and prints "ok". */
export async function runScenario(scenarios) {
  const [name, ...args] = process.argv.slice(2);
  await scenarios[name](...args);
  console.log("ok");
}
