// The traffic of a service. Each client checks every answer that it gets, and throws at a wrong one.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { type CallOptions, type Model, RtError, type Tensor, tensor } from "@rt/runtime";

export interface Traffic {
  /** Aborts when the clients are to stop. */
  readonly end: AbortSignal;
  readonly counts: Record<"answers" | "timeouts" | "aborts" | "resets" | "reloads", number>;
}

const upTo = (limit: number): number => 1 + Math.floor(Math.random() * limit);

/** One call in ten has a short timeout, and one in ten is aborted soon. */
function someLimits(): CallOptions {
  const kind = upTo(10);
  if (kind > 2) return kind > 6 ? { timeout: 60_000 } : {};
  if (kind === 1) return { timeout: upTo(3) };
  const controller = new AbortController();
  void setTimeout(upTo(3)).then(() => controller.abort());
  return { signal: controller.signal };
}

/** Checks a call's result against `expected`, by index. Gives false where its limits stopped it. */
async function check(
  { counts }: Traffic,
  call: Promise<Tensor>,
  size: number,
  expected: (index: number) => number,
): Promise<boolean> {
  try {
    using result = await call;
    const values = await result.read();
    assert.equal(values.length, size);
    for (let index = 0; index < size; index++) {
      if (values[index] !== expected(index))
        assert.fail(`element ${index} is ${values[index]}, not ${expected(index)}`);
    }
    counts.answers++;
    return true;
  } catch (error) {
    const code = error instanceof RtError && error.code;
    if (code !== "DEADLINE_EXCEEDED" && code !== "CANCELLED") throw error;
    counts[code === "CANCELLED" ? "aborts" : "timeouts"]++;
    return false;
  }
}

export async function multiplyMatrices(traffic: Traffic, model: Model): Promise<void> {
  while (!traffic.end.aborted) {
    const [size, value] = [upTo(300), upTo(8)];
    using x = tensor(new Float32Array(size * size).fill(value), [size, size]);
    await check(traffic, model.call("product", [x], someLimits()), size * size, () => size * value * value);
    await setTimeout(upTo(20));
  }
}

export async function sendBursts(traffic: Traffic, model: Model): Promise<void> {
  const BURST = 10_000;
  const inputs = Array.from({ length: 16 }, (_, value) => tensor(new Int32Array(4).fill(value)));
  for (let round = 0; !traffic.end.aborted; round++) {
    const controller = new AbortController();
    const options = [undefined, { timeout: 50 }, { signal: controller.signal }][round % 3];
    const calls = Array.from({ length: BURST }, (_, index) => {
      const x = inputs[index % inputs.length];
      return check(traffic, model.call("add", [x, x], options), 4, () => 2 * (index % inputs.length));
    });
    await Promise.all([setTimeout(50).then(() => controller.abort()), ...calls]);
    await setTimeout(5000, undefined, { signal: traffic.end }).catch(() => {});
  }
  for (const input of inputs) input.dispose();
}

/** A call that was stopped must have left the total as it was, or else make the model ask for `reset()`. */
export async function keepCount(traffic: Traffic, model: Model): Promise<void> {
  using one = tensor(new Int32Array(4).fill(1));
  for (let total = 0; !traffic.end.aborted; await setTimeout(upTo(5))) {
    try {
      if (await check(traffic, model.call("accumulate", [one], someLimits()), 4, () => total + 1)) total++;
    } catch (error) {
      if (!(error instanceof RtError && error.code === "FAILED_PRECONDITION")) throw error;
      await model.reset();
      traffic.counts.resets++;
      total = 0;
    }
  }
}

/** Replaces its model several times a second, while calls of the old one are still running. */
export async function useAndReload(traffic: Traffic, load: () => Promise<Model>, maxSize: number): Promise<void> {
  let model = await load();
  while (!traffic.end.aborted) {
    const calls = Array.from({ length: 4 }, () => {
      const [size, value] = [upTo(maxSize), upTo(100)];
      using x = tensor(new Int32Array(size).fill(value));
      return check(traffic, model.call("shift", [x], someLimits()), size, (index) => value + 3 * index);
    });
    model.dispose();
    [model] = await Promise.all([load(), ...calls]);
    traffic.counts.reloads++;
    await setTimeout(upTo(400));
  }
  model.dispose();
}
