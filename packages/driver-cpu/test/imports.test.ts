import { type CpuOptions, kernelImport } from "@rt/driver-cpu";
import { load, openDevice, type Tensor, tensor } from "@rt/runtime";
import { describe, expect, expectTypeOf, test } from "vitest";
import { compileFixture } from "../../../test/support/toolchain.ts";
import { Rig } from "./fixtures/rig.cjs";
import { buildLibrary, fixture, runScript, thrownBy } from "./support.ts";

const kernels = await buildLibrary("kernels.c");
const plain = await buildLibrary("plugin.c");
const withInterface = await buildLibrary("plugin.c", "-DINTERFACE");
const script = fixture("imports.mjs");

test.each([
  ["a plain library", plain, 50],
  ["a plain library that rt loads itself", `embedded:${plain}`, 50],
  ["a plugin of IREE's kind", withInterface, 100],
  ["a plugin of IREE's kind that rt loads itself", `embedded:${withInterface}`, 100],
  ["a JavaScript module", script, 150],
  ["the last of several plugins", `${withInterface}\n${plain}`, 50],
])("%s provides an import", (_, executable_plugin, result) => {
  using rig = new Rig(kernels, 3, { executable_plugin });
  expect(rig.run("call_import", [3], 0, [1, 0, 2, 0, 3, 0])).toEqual([-3, result, -6, result, -9, result]);
});

test.each([
  ["missing.so", "NOT_FOUND"],
  ["missing.mjs", "NOT_FOUND"],
  ["plugin.c", "INVALID_ARGUMENT"],
  ["rig.cjs", "INVALID_ARGUMENT"],
])("the plugin %s is refused by name", (name, code) => {
  const error = thrownBy(() => new Rig(kernels, 1, { executable_plugin: fixture(name) }));
  expect(error.code).toBe(code);
  expect(error.message).toContain(name);
});

describe("an import in JavaScript", () => {
  test("fails its kernel with the reason, and works afterwards", () => {
    using rig = new Rig(kernels, 2, { executable_plugin: script });
    const failure = (offset: number, first: number): string =>
      thrownBy(() => rig.run("call_import", [1], offset, [first, 0])).message;
    expect(failure(0, -1)).toMatch(/kernel call_import .* transform threw: told to throw/);
    expect(failure(0, -3)).toMatch(/expected a number, but got "text"/);
    expect(failure(1_000_000, 0)).toMatch(/none of the kernel's buffers/);
    expect(rig.run("call_import", [1], 0, [5, 0])).toEqual([-15, 150]);
  });

  test("that ends its thread fails every later call", () => {
    using rig = new Rig(kernels, 2, { executable_plugin: script });
    for (const first of [-2, 1]) {
      expect(thrownBy(() => rig.run("call_import", [1], 0, [first, 0])).message).toMatch(/lost its thread/);
    }
  });

  test("does not keep Node alive", async () => {
    const ending = await runScript(`
      globalThis.rig = new Rig(${JSON.stringify(kernels)}, 2, { executable_plugin: ${JSON.stringify(script)} });
      console.log(rig.run("call_import", [1], 0, [5, 0]));`);
    expect(ending).toMatchObject({ status: 0, stdout: "[ -15, 150 ]" });
  });

  test("has the types of its signature", () => {
    const { parameters } = kernelImport({ parameters: ["f32[]", "index", "i64"], result: "i64" }, (...values) => {
      expectTypeOf(values).toEqualTypeOf<[Float32Array, number, bigint]>();
      return values[2];
    });
    expect(parameters).toEqual(["f32[]", "index", "i64"]);
  });
});

describe("a compiled module with an import", async () => {
  const path = await compileFixture(fixture("imports.mlir"));

  async function square(options: CpuOptions): Promise<number[]> {
    using device = await openDevice("local-task", options);
    using model = await load(path, { device });
    using input = tensor(Float32Array.of(1, 2, 3, 4, 5, 6), [6]);
    using output = model.callSync("main", [input, input]) as Tensor<"f32">;
    return [...output.readSync()];
  }

  test("runs with a plugin", async () => {
    expect(await square({ executable_plugin: script })).toEqual([1, 4, 9, 16, 25, 36]);
  });

  test("says what it lacks without one", async () => {
    await expect(square({})).rejects.toThrow(/import multiply, which nothing provides.*executable_plugin/);
    await expect(square({ executable_plugin: plain })).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});
