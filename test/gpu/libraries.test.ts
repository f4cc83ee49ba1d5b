import { join } from "node:path";
import { cuda } from "@rt/driver-cuda";
import { hip } from "@rt/driver-hip";
import { describe, expect, test } from "vitest";

const NOWHERE = join(import.meta.dirname, "no-such-folder");
const ANOTHER_LIBRARY = join(import.meta.dirname, "../../packages/base/build/Release/rt_base.node");

describe.each([
  { driver: hip, file: "libamdhip64.so.6", symbol: "hipInit" },
  { driver: cuda, file: "libcuda.so.1", symbol: "cuInit" },
])("the $driver.name driver", ({ driver, file, symbol }) => {
  const option = `${driver.name}_dylib_path`;

  test("names each path that it tried, and why it did not serve", () => {
    const options = { [option]: [NOWHERE, `file:${ANOTHER_LIBRARY}`, `file:${import.meta.filename}`].join("\n") };
    for (const attempt of [() => driver.listDevices(options), () => driver.open("0", options)]) {
      expect(attempt).toThrow(expect.objectContaining({ code: "UNAVAILABLE" }));
      expect(attempt).toThrow(`${join(NOWHERE, file)} (not found)`);
      expect(attempt).toThrow(`${ANOTHER_LIBRARY} (it lacks ${symbol}, `);
      expect(attempt).toThrow(`${import.meta.filename} (invalid ELF header)`);
    }
  });

  test.each([
    ["dylib_path", 3],
    ["use_streams", "yes"],
    ["default_index", -1],
    ["launch_blocking", 2],
  ])("refuses %s = %j", (name, value) => {
    const message = expect.stringContaining(`${driver.name}_${name}: expected`);
    const attempt = (): unknown => driver.open("", { [`${driver.name}_${name}`]: value });
    expect(attempt).toThrow(expect.objectContaining({ code: "INVALID_ARGUMENT", message }));
  });
});
