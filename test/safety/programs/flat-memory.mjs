// Memory must not grow with the number of calls or steps.
import assert from "node:assert/strict";
import { load, memoryStatistics, tensor } from "@rt/runtime";
import { files, ints, runScenario, take } from "./common.mjs";

const MB = 2 ** 20;
const model = await load(files.plain);
const x = ints(1, 2, 3, 4);

/** Runs `work` for a quarter of `count` to reach the steady state, and then compares peaks over all of it. */
async function expectFlat(count, work) {
  await work(count / 4);
  const before = process.resourceUsage().maxRSS * 1024;
  await work(Number(count));
  const growth = (process.resourceUsage().maxRSS * 1024 - before) / MB;
  const native = memoryStatistics().peakBytes / MB;
  if (process.env.RT_TEST_VERBOSE)
    console.error(`peak ${(before / MB).toFixed(0)} MB, then +${growth.toFixed(1)} MB; native ${native.toFixed(1)} MB`);
  // A million forgotten results, or steps, would take over 200 MB.
  assert.ok(growth < 40, `the peak of resident memory grew by ${growth} MB`);
}

await runScenario({
  disposed: (count) =>
    expectFlat(count, (calls) => {
      const { liveObjects } = memoryStatistics();
      for (let call = 0; call < calls; call++) model.callSync("add", [x, x]).dispose();
      assert.ok(memoryStatistics().liveObjects <= liveObjects);
    }),
  forgotten: (count) =>
    expectFlat(count, (calls) => {
      for (let call = 0; call < calls; call++) model.callSync("add", [x, x]);
    }),
  forgottenAwaited: (count) =>
    expectFlat(count, async (calls) => {
      for (let call = 0; call < calls; call++) await model.call("add", [x, x]);
    }),
  /** The collector sees only small objects, unless it is told of the megabyte behind each. */
  forgottenLarge() {
    const large = tensor(new Int32Array(MB / 4));
    for (let call = 0; call < 3000; call++) model.callSync("square", [large]);
    assert.ok(memoryStatistics().peakBytes < 500 * MB);
  },
  /** Each model has a device, whose pool keeps what the call used. */
  async forgottenModels() {
    const large = tensor(new Int32Array(4 * MB));
    for (let round = 0; round < 40; round++) (await load(files.plain)).callSync("square", [large]).dispose();
    assert.ok(memoryStatistics().peakBytes < 320 * MB, `the peak was ${memoryStatistics().peakBytes / MB} MB`);
  },
  async resultOfDisposedModel() {
    const other = await load(files.plain);
    take(other.callSync("square", [tensor(new Int32Array(MB))]));
    const kept = other.callSync("square", [x]);
    const before = memoryStatistics().liveBytes;
    other.dispose();
    assert.ok(before - memoryStatistics().liveBytes >= 4 * MB);
    assert.deepEqual(take(kept), [1, 4, 9, 16]);
  },
  hostLoop: (count) => expectFlat(count, async (steps) => take(await model.call("read_back", [x, steps]))),
  hostLoopThatNeverWaits: (count) =>
    expectFlat(count, async (steps) => {
      assert.deepEqual(
        take(await model.call("run_ahead", [x, x, steps])),
        [1, 2, 3, 4].map((value) => value * (steps + 1)),
      );
    }),
});
