// A folder with the files that the samples name.
import { copyFileSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { INCLUDE_FOLDERS } from "@rt/hal/driver";
import { writeNpy, writeParameters } from "@rt/io";
import { include_dir } from "node-api-headers";
import { MODEL } from "../../examples/minilm/embedder.ts";
import { hubFile } from "../../examples/support/hub.ts";
import { ROOT, succeed } from "../support/run-process.ts";
import { compileFixture, CPU_FLAGS } from "../support/toolchain.ts";

const ADD = "func.func @add(%a: i32, %b: i32) -> i32 { %c = arith.addi %a, %b : i32\n return %c : i32 }";

export async function makeSampleFolder() {
  const folder = join(ROOT, ".cache/samples");
  const at = (name: string) => join(folder, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(at("build/Release"), { recursive: true });
  symlinkSync(join(ROOT, "examples"), at("examples"));
  if (process.env.RT_TEST_MODELS) symlinkSync(await hubFile(MODEL, "onnx/model.onnx"), at("model.onnx"));

  copyFileSync(join(import.meta.dirname, "model.mlir"), at("model.mlir"));
  const model = await compileFixture(join(import.meta.dirname, "model.mlir"), [
    ...CPU_FLAGS,
    "--iree-execution-model=async-external",
  ]);
  for (const name of ["model", "llama", "train"]) copyFileSync(model, at(`${name}.vmfb`));
  const [, text] = /```mlir\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/vm.md"), "utf8"));
  copyFileSync(await compileFixture({ text }, ["--compile-mode=vm"]), at("add.vmfb"));
  copyFileSync(await compileFixture({ text: ADD }), at("program.vmfb"));

  const table = { dtype: "f32", shape: [2, 2], bytes: new Uint8Array(16) };
  writeNpy(at("table.npy"), [table]);
  for (const name of ["llama", "llama.rank0", "llama.rank1", "checkpoint"]) {
    writeParameters(at(`${name}.irpa`), [{ name, ...table }]);
  }

  const includes = [include_dir, ...INCLUDE_FOLDERS].map((path) => `-I${path}`);
  const driver = join(ROOT, "test/packaging/driver/driver.c");
  await succeed(["cc", "-shared", "-fPIC", ...includes, driver, "-o", at("build/Release/mine.node")]);
  return folder;
}
