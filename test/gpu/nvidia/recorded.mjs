// Repeats on cuda://0 the calls that the ONNX tests made on the CPU, as test/support/onnx/gpus.ts recorded them.
// usage: recorded.mjs FOLDER
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize } from "node:v8";
import { bytesOf, elementsOfBytes, readerOf } from "@rt/graph/internal";
import { load, tensor } from "@rt/runtime";

const TOLERANCES = { f16: 2e-2, bf16: 5e-2, f32: 2e-4, f64: 1e-6 };
const [folder] = process.argv.slice(2);

function differenceOf(result, { dtype, shape, elements }, least = 0) {
  if (String(result.shape) !== String(shape)) return `its shape is [${result.shape}], not [${shape}]`;
  const [own, expected] = [elementsOfBytes(dtype, bytesOf(result.readSync())), elements].map((each) =>
    readerOf(dtype, each),
  );
  const isClose = (x, y) =>
    Object.is(x, y) ||
    x === y ||
    (dtype in TOLERANCES && Math.abs(x - y) <= Math.max(TOLERANCES[dtype], least) * Math.max(Math.abs(y), 1));
  const at = elements.findIndex((_, index) => !isClose(own(index), expected(index)));
  return at < 0 ? undefined : `element ${at} is ${own(at)}, not ${expected(at)}`;
}

const weights = join(folder, "model.irpa");
const model = await load(join(folder, "model.vmfb"), {
  device: "cuda://0",
  parameters: existsSync(weights) ? { model: [weights] } : undefined,
});
const calls = deserialize(readFileSync(join(folder, "calls.bin")));
let count = 0;
// Twice, as later calls are replayed as graphs.
for (const { inputs, outputs, failure, gpuTolerance } of [...calls, ...calls]) {
  const args = Object.entries(inputs).map(([name, { dtype, shape, elements }]) => [
    name,
    tensor(elements, shape, dtype),
  ]);
  const outcome = await model.call("main", Object.fromEntries(args)).then(
    (results) => ({ results: [results].flat() }),
    (error) => ({ error: `${error.code}: ${error.message.split("\n")[0]}` }),
  );
  const problems =
    failure || outcome.error
      ? [
          outcome.error === failure
            ? undefined
            : `the call gave ${outcome.error ?? "results"}, not ${failure ?? "results"}`,
        ]
      : outcome.results.map((result, index) => {
          const difference = differenceOf(result, outputs[index], gpuTolerance);
          return difference && `${model.functions[0].outputs[index].name}: ${difference}`;
        });
  count += problems.length;
  for (const problem of problems.filter(Boolean)) {
    console.log(problem);
    process.exitCode = 1;
  }
}
model.dispose();
console.log(`${count} results and failures compared`);
