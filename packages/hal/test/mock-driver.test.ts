import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Device, Fence } from "@rt/hal";
import { conformanceCases } from "@rt/hal/conformance";
import { baseTable, INCLUDE_FOLDERS, Slot } from "@rt/hal/driver";
import { include_dir } from "node-api-headers";
import { afterAll, expect, test } from "vitest";
import { succeed } from "../../../test/support/run-process.ts";

const folder = mkdtempSync(join(tmpdir(), "rt-mock-"));
afterAll(() => rmSync(folder, { recursive: true }));
const includes = [include_dir, ...INCLUDE_FOLDERS].map((each) => `-I${each}`);
const source = join(import.meta.dirname, "mock-driver.c");
await succeed(
  [process.env.CC ?? "cc", "-shared", "-fPIC", "-Wall", "-Werror", ...includes, source, "-o", "mock.node"],
  {
    cwd: folder,
  },
);
const addon = createRequire(import.meta.url)(join(folder, "mock.node"));

const info = { uri: "mock://0", name: "A mock" };
const driver = {
  name: "mock",
  listDevices: () => [info],
  open(path) {
    const slot = Slot.take();
    addon.openDevice(baseTable, slot.id, Number(path === "first"));
    const loadExecutable = (_source, out) => addon.loadExecutable(baseTable, out.id, slot.id);
    return { info, slot, id: "mock", executableFormats: [], query: () => undefined, loadExecutable };
  },
};

async function dispatch(device, workgroups, bindings) {
  using executable = device.loadExecutable("any", new Uint8Array(0));
  using commands = device.createCommandBuffer().dispatch({ executable, kernel: 0, workgroups, bindings }).finalize();
  using signal = Fence.create();
  device.execute(commands, { signal });
  await signal.wait();
}

test.each(conformanceCases.filter(({ needs }) => needs === "nothing"))("with handles for addresses, $name", ({ run }) =>
  run({ driver }),
);

test("a driver's table may end where it did in the first release", () => {
  using device = Device.open(driver, "first");
  using buffer = device.allocate(100);
  expect(buffer.byteLength).toBe(100);
});

test("what is past a device's limits is refused", async () => {
  using device = Device.open(driver);
  using buffer = device.allocate(2 << 20);
  expect(() => device.allocate(2 ** 30 + 1)).toThrow("a buffer on this device has at most 1073741824");
  await expect(dispatch(device, [1], [{ buffer, offset: 64, length: 4 }])).rejects.toThrow("needs a multiple of 256");
  await expect(dispatch(device, [1], [buffer])).rejects.toThrow("takes at most 1048576");
  await dispatch(device, [1], [{ buffer, offset: 256, length: 1 << 20 }]);
});

test("the event loop issues only the work that an asynchronous device calls quick", async () => {
  using device = Device.open(driver);
  using counts = device.allocate(12);
  const before = addon.issuedOnMainThread();
  await dispatch(device, counts, []);
  expect(addon.issuedOnMainThread()).toBe(before);
  await dispatch(device, [1], []);
  expect(addon.issuedOnMainThread()).toBe(before + 1);
});
