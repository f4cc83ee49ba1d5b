// Checks that cuda://0 agrees with the CPU on a workload of bench/onnxruntime/make.py.
// usage: zoo.ts prepare FOLDER NAME ZOO, and then zoo.ts check FOLDER NAME
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { openDevice } from "@rt/runtime";
import { loadModule, saveModule } from "../../../bench/gpu/modules.ts";
import { readWorkload } from "../../../bench/onnxruntime/zoo.ts";

const [step, folder, name, zoo] = process.argv.slice(2);
const outputPath = (index) => join(folder, name, `output_${index}.bin`);

async function prepare() {
  const [{ compile }, { loadInRt }] = [
    await import("@rt/compiler-bridge"),
    await import("../../../bench/onnxruntime/runtimes.ts"),
  ];
  const workload = readWorkload(join(zoo, name));
  await saveModule(folder, name, workload.path, "f32");
  cpSync(join(zoo, name), join(folder, name), { recursive: true, filter: (path) => !path.endsWith(".onnx") });
  using compiled = await compile(workload.path);
  const cpu = await loadInRt(workload, compiled, availableParallelism());
  (await cpu.call()).forEach(({ data }, index) => writeFileSync(outputPath(index), Float32Array.from(data, Number)));
  cpu.close();
}

function relativeError(values, index) {
  const expected = new Float32Array(new Uint8Array(readFileSync(outputPath(index))).buffer);
  assert.equal(values.length, expected.length, `the length of output ${index}`);
  const squares = (term) => expected.reduce((sum, value, at) => sum + term(value, Number(values[at])) ** 2, 0);
  return Math.sqrt(squares((a, b) => a - b) / (squares((a) => a) || 1));
}

async function check() {
  const { inputs, tolerance } = readWorkload(join(folder, name));
  using device = await openDevice("cuda://0");
  using model = await loadModule(device, folder, name, "f32");
  const call = model.bind(inputs);
  // Later calls are replayed as graphs.
  const errors = [0, 1, 2].flatMap(() => call().map((result, index) => relativeError(result.readSync(), index)));
  console.log(`differs from the CPU by ${Math.max(...errors).toExponential(1)}, where ${tolerance} is allowed`);
  assert.ok(Math.max(...errors) <= tolerance);
}

await (step === "prepare" ? prepare() : check());
