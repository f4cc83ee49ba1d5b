// Compiles a small network, runs it on the CPU and prints its answers.
import { join } from "node:path";
import { compile } from "@rt/compiler-bridge";
import { load, tensor } from "@rt/runtime";

const pairs = [
  [0, 0],
  [0, 1],
  [1, 0],
  [1, 1],
];

using compiled = await compile(join(import.meta.dirname, "model.mlir"), { target: "cpu" });
using model = await load(compiled);
using input = tensor(pairs.flat(), [pairs.length, 2]);
using output = await model.call("xor", [input]);

const answers = await output.read();
pairs.forEach(([a, b], row) => console.log(`${a} xor ${b} = ${answers[row]}`));
