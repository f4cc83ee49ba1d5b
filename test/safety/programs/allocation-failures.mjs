// Fails the Nth request for memory, for every N that an action makes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { failAllocations } from "@rt/base/internal";
import { Fence, load, openDevice, tensor } from "@rt/runtime";
import { balance, expectBalance, files, ints, runScenario, take } from "./common.mjs";

/** After each failure nothing may be left over, and `action` must work again. */
async function failEach(action, { prepare = () => {}, recover = () => {}, collecting = false } = {}) {
  for (let nth = 1; ; nth++) {
    await prepare();
    const before = balance();
    // Every later request fails too, as a pool asks again after it has given back what it keeps.
    failAllocations(nth, 1e9);
    const error = await (async () => action())().then(
      () => undefined,
      (thrown) => thrown,
    );
    if (failAllocations(1, 0) === 0) {
      assert.ifError(error);
      assert.ok(nth > 1, "the action allocates nothing");
      return;
    }
    assert.equal(error?.code, "RESOURCE_EXHAUSTED", `request ${nth}: ${error?.stack}`);
    await recover();
    await prepare();
    await expectBalance(before, { collecting });
    await action();
  }
}

async function withDevice(uri, file, options) {
  const device = await openDevice(uri);
  return { device, model: await load(file, { device, ...options }), prepare: () => device.trim() };
}

await runScenario({
  async calls(uri) {
    const { model, prepare } = await withDevice(uri, files.plain);
    const x = ints(1, 2, 3, 4);
    const calls = [
      ["add", [x, x], [2, 4, 6, 8]],
      ["square", [x], [1, 4, 9, 16]],
      ["read_back", [x, 3], [64, 91, 118, 145]],
      ["run_ahead", [x, x, 4], [5, 10, 15, 20]],
    ];
    for (const [name, args, expected] of calls) {
      await failEach(async () => assert.deepEqual(take(await model.call(name, args)), expected), { prepare });
      await failEach(() => assert.deepEqual(take(model.callSync(name, args)), expected), { prepare });
    }
    await failEach(() => tensor(new Float32Array(1000)).dispose());
  },

  async queued(uri) {
    const { model, prepare } = await withDevice(uri, files.fenced);
    const x = ints(1, 2, 3, 4);
    async function heldBack() {
      const owned = [Fence.create(), Fence.create()];
      try {
        owned.push(await model.call("add", [x, x, ...owned]));
        owned[0].signal();
        await owned[1].wait();
        assert.deepEqual([...owned[2].readSync()], [2, 4, 6, 8]);
      } finally {
        for (const each of owned) each.dispose();
      }
    }
    await failEach(heldBack, { prepare });
  },

  async stateful(uri) {
    const { device, model } = await withDevice(uri, files.stateful);
    const x = ints(1, 2, 3, 4);
    async function prepare() {
      await model.reset();
      // A call waits for the initializer's work.
      (await model.call("accumulate", [x])).dispose();
      device.trim();
    }
    const recover = () =>
      assert.rejects(model.call("accumulate", [x]), {
        code: "FAILED_PRECONDITION",
        message: /RESOURCE_EXHAUSTED.*reset\(\)/,
      });
    await failEach(async () => assert.deepEqual(take(await model.call("accumulate", [x])), [2, 4, 6, 8]), {
      prepare,
      recover,
    });
  },

  async loading(uri) {
    const x = ints(1, 1, 1, 1);
    async function loadAndCall(source) {
      const model = await load(source, { device: uri, parameters: files.weights });
      try {
        assert.deepEqual(take(await model.call("add_bias", [x])), [16381, 16382, 16383, 16384]);
      } finally {
        model.dispose();
      }
    }
    const empty = balance();
    const options = { collecting: true, prepare: () => expectBalance(empty) };
    await failEach(() => loadAndCall(files.weighted), options);
    await failEach(() => loadAndCall(readFileSync(files.weighted)), options);
  },
});
