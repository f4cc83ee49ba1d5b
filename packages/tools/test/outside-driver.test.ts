import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { localSync } from "@rt/driver-cpu";
import { listDevices, openDevice, registerDriver } from "@rt/runtime";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ROOT, RT, runProcess } from "../../../test/support/run-process.ts";
import { CPU_FLAGS } from "../../../test/support/toolchain.ts";

// Node looks in NODE_PATH as it does in a node_modules folder, and so does rt.
const modules = mkdtempSync(join(tmpdir(), "rt-drivers-"));
afterAll(() => rmSync(modules, { recursive: true }));

function install(name: string, drivers: string[], source: string) {
  mkdirSync(join(modules, name), { recursive: true });
  writeFileSync(join(modules, name, "package.json"), JSON.stringify({ name, rt: { drivers } }));
  writeFileSync(join(modules, name, "index.js"), source);
}

install(
  "@acme/accelerator",
  ["acme"],
  `const { readOptions } = require(${JSON.stringify(join(ROOT, "packages/hal/dist/driver.cjs"))});
  const { localSync } = require(${JSON.stringify(join(ROOT, "packages/driver-cpu/dist/index.cjs"))});
  const options = { acme_lanes: { type: "integer", maximum: 8, help: "How many lanes to use." } };
  exports.acme = {
    name: "acme",
    summary: "Acme's accelerator",
    options,
    compileTarget: ${JSON.stringify(CPU_FLAGS)},
    listDevices: () => [{ uri: "acme://7", name: "Roadrunner" }],
    open(path, given) {
      console.log("opened", path, "with", readOptions(options, given).acme_lanes, "lanes");
      return Object.assign(localSync.open("", {}), { info: { uri: "acme://7", name: "Roadrunner" } });
    },
  };`,
);
install("broken-driver", ["broken"], 'console.log("loading"); throw new Error("its addon is missing");');

const rt = async (...args: string[]) => (await runProcess([RT, ...args], { env: { NODE_PATH: modules } })).output;

test("an installed driver is listed, and one that does not load says why", async () => {
  expect(await rt("devices")).toMatch(/acme:\/\/7 +Roadrunner[^]*broken: its addon is missing/);
  expect(await rt("run", "--list_drivers")).toContain("acme: Acme's accelerator");
  expect(await rt("run", "--help")).toContain("# How many lanes to use.\n# --acme_lanes=...");
});

test("it takes its own flag, opens by URI, and says what to compile for", async () => {
  const source = join(ROOT, "examples/hello/model.mlir");
  const run = (flag: string) =>
    rt("run", `--module=${source}`, "--device=acme://7", flag, "--input=1x2xf32=1,0", "--function=xor");
  expect(await run("--acme_lanes=3")).toMatch(/opened 7 with 3 lanes[^]*1x1xf32=\[1\]/);
  expect(await run("--acme_lanes=9")).toContain("acme_lanes: expected a whole number from 0 to 8, but got 9");
  expect(await run("--acme_lane=3")).toContain("--acme_lanes");
});

test("a run on the CPU loads no other driver", async () => {
  const module = `--module=${join(ROOT, "examples/hello/model.mlir")}`;
  expect(await rt("run", module, "--function", "xor", "--input=1x2xf32=1,0")).toMatch(/^(?![^]*loading)[^]*=\[1\]/);
  expect(await rt("devices")).toContain("loading");
});

test("an option that no driver knows gets a warning with the nearest name", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  (await openDevice("local-task?task_worker_spin=0", { cuda_use_streams: true, device_pool_limit: 0 })).dispose();
  expect(warn.mock.calls).toEqual([
    ['no driver has the option "task_worker_spin"; did you mean "task_worker_spin_us"?', "RtWarning"],
  ]);
});

test("a program can register a driver, under a name that is free", async () => {
  registerDriver({ ...localSync, name: "mine" });
  using device = await openDevice("mine");
  expect(device.compileTarget).toBe("cpu");
  expect((await listDevices()).at(-1).driver).toBe("mine");
  expect(() => registerDriver({ ...localSync, name: "cuda" })).toThrow('another driver is named "cuda"');
});
