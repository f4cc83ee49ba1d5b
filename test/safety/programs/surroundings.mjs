// Each scenario changes the process as a container, a test framework or Electron does, and only then loads rt.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { mock } from "node:test";

const files = JSON.parse(process.env.RT_TEST_FILES);
const MB = 2 ** 20;

async function expectRightAnswer() {
  const { load, tensor } = await import("@rt/runtime");
  const model = await load(files.weighted, { parameters: { model: files.weights } });
  assert.deepEqual(
    [...(await model.call("add_bias", [tensor(new Int32Array(4))])).readSync()],
    [16380, 16381, 16382, 16383],
  );
}

const scenarios = {
  async fakeTimers() {
    mock.timers.enable();
    const { load, tensor } = await import("@rt/runtime");
    const model = await load(files.plain);
    const x = tensor(new Int32Array(4).fill(1));
    for (let call = 0; call < 2000; call++) (await model.call("add", [x, x])).dispose();
    assert.equal((await model.call("run_ahead", [x, x, 5000])).readSync()[0], 5001);
  },

  async smallContainer() {
    process.constrainedMemory = () => 256 * MB;
    const { openDevice } = await import("@rt/runtime");
    const device = await openDevice();
    for (const buffer of Array.from({ length: 100 }, () => device.allocate(MB))) buffer.dispose();
    assert.equal(device.statistics().pooledBytes, 32 * MB);
  },

  /** It runs under `ulimit`. Node must still have room for itself afterwards. */
  async manyThreads() {
    const { load, tensor } = await import("@rt/runtime");
    const model = await load(files.plain, { device: "local-task?task_topology_group_count=32" });
    const x = tensor(new Float32Array(1e6).fill(1), [1000, 1000]);
    for (let call = 0; call < 5; call++) assert.equal((await model.call("product", [x])).readSync({ end: 1 })[0], 1000);
    assert.equal(Array.from({ length: 2e6 }, (_, index) => ({ index })).length, 2e6);
  },

  /** A thread's stacks take 17 MiB of addresses, and an arena of its own would take 64 more. */
  async sharedArenas() {
    const { load, tensor } = await import("@rt/runtime");
    const status = (name) =>
      Number(new RegExp(`${name}:\\s+(\\d+)`).exec(readFileSync("/proc/self/status", "utf8"))[1]);
    const x = tensor(new Float32Array(1e6).fill(1), [1000, 1000]);
    const [kilobytes, threads] = [status("VmSize"), status("Threads")];
    const model = await load(files.plain, { device: "local-task?task_topology_group_count=5" });
    for (let call = 0; call < 5; call++) (await model.call("product", [x])).dispose();
    const each = (1024 * (status("VmSize") - kilobytes)) / (status("Threads") - threads);
    assert.ok(each < 48 * MB, `${each} bytes for each new thread`);
  },

  /** Electron's Node answers so for every array over native memory. */
  async noExternalBuffers() {
    const { dlopen } = process;
    process.dlopen = (module, path) => {
      dlopen(module, path);
      if (module.exports.viewBytes) Object.assign(module.exports, { viewBytes() {}, hasViews: () => false });
    };
    await expectRightAnswer();
    const { load, openDevice } = await import("@rt/runtime");
    const mapping = (await openDevice()).allocate(4).map();
    assert.throws(() => mapping.view(), { code: "UNIMPLEMENTED", message: /Electron.*read a copy/ });
    const vmvx = new URL("../../compat/modules/3.10-vmvx.vmfb", import.meta.url);
    await assert.rejects(load(vmvx), { code: "UNIMPLEMENTED", message: /vmvx.*Electron.*llvm-cpu/ });
  },

  async mpiWithHandlers() {
    const { joinJob } = await import("@rt/hal/driver");
    const { load, tensor } = await import("@rt/runtime");
    const model = await load(files.plain);
    const args = [tensor(new Int32Array(4)), tensor([0n, 1n << 50n, 2n, 3n])];
    await assert.rejects(model.call("look_up", args), { code: "OUT_OF_RANGE" });
    assert.deepEqual(joinJob(), { rank: 0, count: 1 });
    await assert.rejects(model.call("look_up", args), { code: "OUT_OF_RANGE" });
  },
};

await scenarios[process.argv[2]]();
console.log("ok");
