import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rt, temporaryFolder } from "../compiler/command.ts";
import { f32, model, useTemporaryCache } from "../support/onnx/index.ts";
import { ROOT, RT, runProcess } from "../support/run-process.ts";
import { peerTool } from "../support/toolchain.ts";

const ireeRunModule = await peerTool("iree-run-module");
useTemporaryCache();

function folderWithModel() {
  const folder = temporaryFolder();
  const bytes = model((g) => {
    const product = g.op("MatMul", [g.input("input:0", "f32", ["batch", 50]), f32(1, [50, 3])]);
    g.output(g.op("Add", [product, f32([1, 2, 3])]));
  });
  writeFileSync(join(folder, "small.onnx"), bytes);
  return folder;
}
const RUN_FLAGS = ["--module=small.vmfb", "--parameters=model=small.irpa", "--function=main", "--input=4x50xf32=1"];

test("rt compile fixes a dimension by name, and writes the weights beside the module", () => {
  const folder = folderWithModel();
  const compile = (flag) => rt(folder, ["compile", "small.onnx", flag]).stderr;
  expect(compile("--dimension=bach=4")).toMatch(/no dimension named "bach".*batch/);
  expect(compile("--dimension=batch=4")).toContain("--parameters=model=small.irpa");
  expect(rt(folder, ["dump", "--typescript", "small.vmfb"]).stdout).toContain("%input:0: tensor<4x50xf32>");
  expect(rt(folder, ["run", ...RUN_FLAGS]).stdout).toContain("[51 52 53]");
});

test("the command that rt compile suggests is quoted for a shell", () => {
  expect(rt(folderWithModel(), ["compile", "small.onnx", "-o", "my model.vmfb"]).stderr).toContain(
    "rt run '--module=my model.vmfb' '--parameters=model=my model.irpa'",
  );
});

test("with no kernels of rt's, a module runs under IREE's runtime", async () => {
  const cwd = folderWithModel();
  expect(rt(cwd, ["compile", "small.onnx", "--kernels=false"]).status).toBe(0);
  expect((await runProcess([ireeRunModule, ...RUN_FLAGS], { cwd })).output).toContain("[51 52 53]");
});

const GRAPHS = join(ROOT, "test/cases/graphs");

test.each(readdirSync(GRAPHS))("the case %s", async (name) => {
  const command = [process.execPath, join(ROOT, "test/cases/run.mjs"), `--run=${RT} run`, join(GRAPHS, name)];
  const { status, output } = await runProcess(command);
  expect(status, output).toBe(0);
});
