import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describeFunction, load, tensor } from "@rt/runtime";
import { buildSync } from "esbuild";
import { afterAll, expect, test } from "vitest";
import { ROOT, runProcess } from "../../../test/support/run-process.ts";
import { compileFixture } from "../../../test/support/toolchain.ts";

const folder = mkdtempSync(join(tmpdir(), "rt-messages-"));
afterAll(() => rmSync(folder, { recursive: true }));

const TEXT = `
func.func @pair(%a: tensor<3x?xi64>, %b: tensor<2xf32> {iree.abi.name = "mask"}) -> (tensor<3x?xi64>, tensor<2xf32>) {
  %c = arith.addi %a, %a : tensor<3x?xi64>
  %d = arith.addf %b, %b : tensor<2xf32>
  return %c, %d : tensor<3x?xi64>, tensor<2xf32>
}
// As an export from PyTorch is: no declaration, and no names.
util.func public @bare(%a: !hal.buffer_view, %b: !hal.buffer_view) -> !hal.buffer_view attributes {iree.abi.stub} {
  %size = hal.buffer_view.dim<%b : !hal.buffer_view>[1] : index
  %tensor = hal.tensor.import %b : !hal.buffer_view -> tensor<4x?xi64>{%size}
  %sum = arith.addi %tensor, %tensor : tensor<4x?xi64>
  %view = hal.tensor.export %sum : tensor<4x?xi64>{%size} -> !hal.buffer_view
  util.return %view : !hal.buffer_view
}`;
const model = await load(await compileFixture({ text: TEXT }));
const [three, grid, mask] = [tensor([1n, 2n, 3n]), tensor([1n, 2n, 3n], [3, 1]), tensor([1, 2])];

test.each([
  ["pair", [three, mask], /^argument 0 \(input0\) of pair: .*rank mismatch: expected 3x\?xi64, but got 3xi64$/],
  ["pair", [grid, grid], /^argument 1 \(mask\) of pair: .*expected 2xf32, but got 3x1xi64$/],
  ["pair", [null, mask], /^argument 0 \(input0\) of pair: .*but got null$/],
  ["bare", [mask, three], /^argument 1 of bare: .*rank mismatch: expected 4x\?xi64, but got 3xi64$/],
  ["bare", [grid, grid], /^argument 0 or 1 of bare: .*expected 4x1xi64, but got 3x1xi64$/],
])("a wrong argument of %s is named with its function (%#)", async (name, args, message) => {
  await expect(model.call(name, args)).rejects.toThrow(message);
});

test("a function is described by what its module records", () => {
  const [pair, bare] = model.functions;
  expect(pair.inputs).toEqual([
    { kind: "reference", name: "input0", type: "tensor<3x?xi64>", dtype: "i64", shape: [3, null] },
    { kind: "reference", name: "mask", type: "tensor<2xf32>", dtype: "f32", shape: [2] },
  ]);
  expect([bare.outputs, bare.isAsynchronous]).toEqual([[{ kind: "reference" }], false]);

  const attributes = {
    "iree.abi.declaration":
      'async func @f(%x: tensor<?x?xui8> {note = "a) -> (%b: c"}, %on: i1) -> (%y: tensor<complex<f32>>)',
    "rt.signature": JSON.stringify({ inputs: [{ shape: ["batch", null] }] }),
  };
  expect(describeFunction({ name: "f$async", signature: "rirr_r", attributes })).toMatchObject({
    inputs: [
      { name: "x", dtype: "ui8", shape: ["batch", null] },
      { kind: "i32", name: "on", type: "i1" },
    ],
    outputs: [{ name: "y", dtype: "complex<f32>", shape: [] }],
    isAsynchronous: true,
  });
});

test("the error for a wrong device starts with its advice", async () => {
  const path = await compileFixture(join(import.meta.dirname, "model.mlir"), [
    "--iree-hal-target-device=hip",
    "--iree-rocm-target=gfx942",
  ]);
  await expect(load(path)).rejects.toThrow(
    /^give the module each device .* rocm-hsaco-fb.* local-task:.* HAL device /s,
  );
});

test("load says how to run an ONNX model", async () => {
  const path = join(folder, "model.onnx");
  writeFileSync(path, Buffer.from("\b\b\x12\x07pytorch\x1a\x052.9.0:\0", "latin1"));
  await expect(load(path)).rejects.toThrow(/an ONNX model \(compile it with "rt compile", or .*compile\(\)/);
});

test.each(["cjs", "esm"])("a runtime that was bundled as %s says what to do", async (format) => {
  const outfile = join(folder, "dist", format === "esm" ? "app.mjs" : "app.cjs");
  const stdin = { contents: 'import { load } from "@rt/runtime"; console.log(load);', resolveDir: ROOT };
  buildSync({ stdin, bundle: true, platform: "node", format, outfile, logLevel: "error" });
  const { status, output } = await runProcess([process.execPath, outfile]);
  expect([status, /^\w*Error\d*: (.*)/m.exec(output)?.[1]]).toEqual([
    1,
    expect.stringContaining('keep "@rt/*" external'),
  ]);
});
