import { openDevice, tensor, zeros } from "@rt/runtime";
import { expect, test } from "vitest";
import { buildStandin } from "../hip-standin/build.ts";

test("a tensor on a GPU is zeroed, written, sliced and read there", async () => {
  using device = await openDevice("hip://0", { hip_dylib_path: await buildStandin() });
  const size = 100_000;
  tensor(new Float32Array(3 * size).fill(7), undefined, "f32", { device }).dispose();
  using x = zeros([3, size], "f32", { device });
  x.write([1, 2], { start: 2 * size - 1 });
  using copy = x.slice(1);
  using view = x.subarray(2);
  view.write([3], { start: 0 });
  const read = await copy.readInto(new Float32Array(2 * size));
  expect([read.findIndex(Boolean), ...read.filter(Boolean)]).toEqual([size - 1, 1, 2]);
  expect([...x.readSync().filter(Boolean)]).toEqual([1, 3]);
  expect(device.statistics().liveBytes).toBeGreaterThanOrEqual(x.byteLength + copy.byteLength);
});
