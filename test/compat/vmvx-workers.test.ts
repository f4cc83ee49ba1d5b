// vmvx kernels run on worker threads. These tests are about those threads.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { load, type Model, type Tensor, tensor } from "@rt/runtime";
import { beforeAll, describe, expect, it } from "vitest";
import { compileFixture } from "../support/toolchain.ts";
import { runProcess } from "../support/run-process.ts";

const SOURCE = join(import.meta.dirname, "modules/work.mlir");
const LOCAL = "--iree-hal-target-device=local";
const ENDLESS = -1;
let path: string;

beforeAll(async () => {
  path = await compileFixture(SOURCE, [LOCAL, "--iree-hal-local-target-device-backends=vmvx"]);
});

function stateAfter(steps: number): number {
  let state = 1;
  for (let step = 0; step < steps; step++) state = (Math.imul(state, 31) + step) | 0;
  return state;
}

const integers = (values: readonly number[]): Tensor => tensor(new Int32Array(values), [values.length]);

async function spin(model: Model, steps: readonly number[], signal?: AbortSignal): Promise<unknown[]> {
  using input = integers(steps);
  using result = (await model.call("spin", [input], { signal })) as Tensor;
  return [...(await result.read())];
}

describe.each(["local-sync", "local-task"])("on %s", (device) => {
  it("every workgroup of a large dispatch runs once", async () => {
    using model = await load(path, { device });
    const steps = Array.from({ length: 5000 }, (_, index) => (index * 7) % 1000);
    expect(await spin(model, steps)).toEqual(steps.map(stateAfter));
  });

  it("timers fire during an endless dispatch, an abort stops it, and the model goes on", async () => {
    using model = await load(path, { device });
    await spin(model, [1]);
    const controller = new AbortController();
    const outcome = spin(model, [ENDLESS], controller.signal).catch((error: unknown) => error);
    for (let tick = 0; tick < 5; tick++) await sleep(5);
    controller.abort();
    expect(await outcome).toMatchObject({ code: "CANCELLED" });
    expect(await spin(model, [5])).toEqual([stateAfter(5)]);
  });

  it("a time limit stops an endless dispatch in a synchronous call", async () => {
    using model = await load(path, { device });
    await spin(model, [1]);
    using input = integers([ENDLESS]);
    const call = (): unknown => model.callSync("spin", [input], { timeout: 30 });
    expect(call).toThrow(expect.objectContaining({ code: "DEADLINE_EXCEEDED" }));
    expect(await spin(model, [5])).toEqual([stateAfter(5)]);
  });

  it("a read outside a binding fails the call and names the kernel", async () => {
    using model = await load(path, { device });
    using table = integers([10, 20, 30, 40]);
    using places = integers([1, 1 << 20]);
    await expect(model.call("gather", [table, places])).rejects.toMatchObject({
      code: "OUT_OF_RANGE",
      message: expect.stringContaining("gather_dispatch_0") as unknown,
    });
    expect(await spin(model, [5])).toEqual([stateAfter(5)]);
  });
});

it("an endless dispatch on one device does not hold up another device", async () => {
  using busy = await load(path, { device: "local-sync" });
  using other = await load(path, { device: "local-task" });
  const controller = new AbortController();
  const endless = spin(busy, [ENDLESS], controller.signal).catch((error: unknown) => error);
  await sleep(20);
  expect(await spin(other, [5])).toEqual([stateAfter(5)]);
  controller.abort();
  expect(await endless).toMatchObject({ code: "CANCELLED" });
});

it("an endless inline-static kernel, which runs on the calling thread, lets timers fire and can be aborted", async () => {
  const backEnd = "--iree-hal-local-target-device-backends=vmvx-inline";
  using model = await load(await compileFixture(SOURCE, [LOCAL, backEnd, "--iree-execution-model=inline-static"]));
  await expect(spin(model, [ENDLESS], AbortSignal.timeout(20))).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
  expect(await spin(model, [5])).toEqual([stateAfter(5)]);
});

describe("a process of its own", () => {
  const PRELUDE = `
    const { load, tensor } = require("@rt/runtime");
    const sleep = require("node:timers/promises").setTimeout;
    const path = process.env.MODULE;
    const steps = (count) => [tensor(Int32Array.of(count), [1])];`;
  const program = (body: string): string => `${PRELUDE} (async () => { ${body} })();`;

  async function outputOf(body: string): Promise<string> {
    const options = { cwd: import.meta.dirname, env: { MODULE: path } };
    const { status, output } = await runProcess([process.execPath, "-e", program(body)], options);
    expect(status, output).toBe(0);
    return output.trim();
  }

  it("can start with a synchronous call, and ends by itself with nothing disposed", async () => {
    const body = `console.log((await load(path)).callSync("spin", steps(5)).readSync()[0]);`;
    expect(await outputOf(body)).toBe(String(stateAfter(5)));
  });

  it("exits during an endless dispatch", async () => {
    const body = `
      const model = await load(path);
      await model.call("spin", steps(1));
      model.call("spin", steps(-1));
      await sleep(20);
      console.log("leaving");
      process.exit(0);`;
    expect(await outputOf(body)).toBe("leaving");
  });

  it("fails the call whose worker is terminated, and gets a new worker", async () => {
    const body = `
      const workers = [];
      process.on("worker", (worker) => workers.push(worker));
      const model = await load(path);
      await model.call("spin", steps(1));
      const busyTime = () => workers[0].performance.eventLoopUtilization().active;
      const before = busyTime();
      const outcome = model.call("spin", steps(-1)).catch((error) => error);
      while (busyTime() < before + 300) await sleep(10);
      await workers[0].terminate();
      console.log(/worker thread.* has ended/.test(await outcome), (await model.call("spin", steps(5))).readSync()[0]);`;
    expect(await outputOf(body)).toBe(`true ${stateAfter(5)}`);
  });

  it("survives the end of an application's worker that has a dispatch running", async () => {
    const inner = program(`
      const model = await load(path);
      await model.call("spin", steps(1));
      model.call("spin", steps(-1));
      await sleep(20);
      require("node:worker_threads").parentPort.postMessage("running");`);
    const body = `
      const worker = new (require("node:worker_threads").Worker)(${JSON.stringify(inner)}, { eval: true });
      await require("node:events").once(worker, "message");
      await worker.terminate();
      console.log((await load(path)).callSync("spin", steps(5)).readSync()[0]);`;
    expect(await outputOf(body)).toBe(String(stateAfter(5)));
  });
});
