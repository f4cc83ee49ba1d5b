import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile, type CompiledModule } from "@rt/compiler-bridge";
import { load, type Results, type Tensor, tensor } from "@rt/runtime";
import { describe, expect, test } from "vitest";
import { rt, temporaryFolder } from "./command.ts";
import { runPython, testsModels } from "./python.ts";

async function writeModel(folder: string, weight: number, ...flaws: string[]): Promise<string> {
  const path = join(folder, "small.onnx");
  await runPython("small_onnx.py", path, String(weight), ...flaws);
  return path;
}

async function run(compiled: CompiledModule, batch: number): Promise<Record<string, unknown[]>> {
  using model = await load<{ main(...args: Tensor[]): Results }>(compiled);
  using pixels = tensor(new Uint8Array([1, 100]));
  using input = tensor(new Float32Array(batch * 50).fill(1), [batch, 50]);
  using results = await model.call("main", { pixels, "input:0": input });
  return Object.fromEntries(Object.entries(results.named).map(([name, result]) => [name, [...result.readSync()]]));
}

describe.runIf(testsModels)("an ONNX model", { timeout: 900_000 }, () => {
  test("of an old opset runs with its names, and follows its file of weights", async () => {
    const folder = temporaryFolder();
    using first = await compile(await writeModel(folder, 1));
    expect(await run(first, 2)).toEqual({ scores: [51, 52, 53, 51, 52, 53], "2.doubled": [2, 200] });
    expect(first.parameters).toEqual({ model: [expect.stringMatching(/\.irpa$/)] });

    const path = await writeModel(folder, 2);
    using second = await compile(path);
    expect((await run(second, 1)).scores).toEqual([101, 102, 103]);
    truncateSync(second.parameters.model[0], 100);
    using mended = await compile(path);
    expect((await run(mended, 1)).scores).toEqual([101, 102, 103]);

    rmSync(join(folder, "weights.data"));
    await expect(compile(path)).rejects.toThrow(/"weights.data", which is missing/);
  });

  test("goes through rt compile, with a dimension fixed by name", async () => {
    const folder = temporaryFolder();
    await writeModel(folder, 1);
    expect(rt(folder, ["compile", "small.onnx", "--dimension=bach=4"]).stderr).toMatch(
      /no dimension named "bach".*batch/,
    );
    expect(rt(folder, ["compile", "small.onnx", "--dimension=batch=4"]).stderr).toContain(
      "--parameters=model=small.irpa",
    );
    expect(rt(folder, ["dump", "--typescript", "small.vmfb"]).stdout).toContain("%input:0: tensor<4x50xf32>");
    const files = ["--module=small.vmfb", "--parameters=model=small.irpa"];
    expect(rt(folder, ["run", ...files, "--function=main", "--input=4x50xf32=1", "--input=2xui8=3"]).stdout).toContain(
      "51 52 53",
    );
  });

  test.each([
    ["shapeless", /"pixels" has no shape/],
    ["sparse", /"bias" is sparse/],
  ])("that is %s is refused by name", async (flaw, message) => {
    await expect(compile(await writeModel(temporaryFolder(), 1, flaw))).rejects.toThrow(message);
  });

  test("that is cut short is refused", async () => {
    const path = await writeModel(temporaryFolder(), 1);
    writeFileSync(path, readFileSync(path).subarray(0, 100));
    await expect(compile(path)).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining("cut short"),
    });
  });
});
