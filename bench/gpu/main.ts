// Prints rt's times on an NVIDIA GPU beside PyTorch's. docs/cuda-kernels.md describes it.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { cacheFolder } from "@rt/compiler-bridge/internal";
import { openDevice } from "@rt/runtime";
import { loadProgram, saveProgram } from "../../test/support/cuda.ts";
import { type Input, makeMissing } from "../onnxruntime/zoo.ts";
import { millisecondsOf, noise, WARM_UP_MS } from "./measure.ts";
import { loadModule, saveModule } from "./modules.ts";
import { startPeer } from "./peer.ts";
import { productsProgram, timeProduct } from "./products.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    zoo: { type: "string", default: join(cacheFolder(), "bench/zoo") },
    folder: { type: "string", default: join(cacheFolder(), "bench/gpu") },
  },
});
const { zoo, folder } = values;
if (positionals.some((step) => step !== "prepare" && step !== "run")) {
  throw new Error("usage: pnpm bench:gpu [--zoo=DIR] [--folder=DIR] [prepare | run]");
}

/** V8 optimizes a host program only after a thousand calls or so. PyTorch runs as long, so the card is as warm for both. */
const JIT_WARM_UP_MS = 1000;
const PRECISIONS = ["f32", "tf32"] as const;
const MODELS: readonly [string, number[]][] = [
  ["minilm", [1, 32]],
  ["minilm", [1, 128]],
  ["minilm", [32, 128]],
  ["resnet50", [1, 3, 224, 224]],
];
/** Rows, columns and depth: the two largest of MiniLM's batch, and one that is larger still. */
const PRODUCTS = [
  [4096, 1536, 384],
  [4096, 384, 1536],
  [4096, 4096, 4096],
];
const program = productsProgram(PRECISIONS);

function inputsOf(name: string, shape: number[]): Pick<Input, "elements" | "shape" | "dtype">[] {
  const length = shape.reduce((a, b) => a * b);
  if (name === "resnet50") return [{ elements: noise(length), shape, dtype: "f32" }];
  const columns = [() => 1000 + Math.floor(20000 * Math.random()), () => 1, () => 0];
  return columns.map((each) => ({
    elements: BigInt64Array.from({ length }, () => BigInt(each())),
    shape,
    dtype: "i64",
  }));
}

async function prepare(): Promise<void> {
  const names = [...new Set(MODELS.map(([name]) => name))];
  await makeMissing(zoo, names);
  for (const name of names) {
    for (const precision of PRECISIONS) await saveModule(folder, name, join(zoo, name, "model.onnx"), precision);
  }
  await saveProgram(folder, program);
}

async function run(): Promise<void> {
  using device = await openDevice("cuda://0");
  using pytorch = await startPeer();
  const print = (...cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

  console.log(`${device.info.name}\n`);
  print("Work", "Precision", "rt, ms", "PyTorch, ms", "rt / PyTorch");
  for (const [name, shape] of MODELS) {
    for (const precision of PRECISIONS) {
      const peer = await pytorch.time(name, shape, precision, JIT_WARM_UP_MS);
      using model = await loadModule(device, folder, name, precision);
      const call = model.bind(inputsOf(name, shape));
      const own = millisecondsOf(() => call().forEach((result) => result.dispose()), JIT_WARM_UP_MS);
      print(`${name} ${shape.join("x")}`, precision, own.toFixed(3), peer.toFixed(3), (own / peer).toFixed(2));
    }
  }
  console.log();
  print("Rows, columns, depth", "Precision", "rt, TFLOP/s", "cuBLAS, TFLOP/s");
  using executable = loadProgram(device, folder, program);
  for (const sizes of PRODUCTS) {
    for (const precision of PRECISIONS) {
      const times = [
        timeProduct(device, executable, sizes, precision),
        await pytorch.time("product", sizes, precision, WARM_UP_MS),
      ];
      print(
        sizes.join(", "),
        precision,
        ...times.map((time) => (sizes.reduce((a, b) => a * b, 2e-9) / time).toFixed(1)),
      );
    }
  }
}

for (const step of positionals.length > 0 ? positionals : ["prepare", "run"])
  await (step === "run" ? run() : prepare());
