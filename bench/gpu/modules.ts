// Workloads compiled for CUDA into one folder, which needs no compiler afterwards and may move to another machine.
import { copyFileSync, mkdirSync, rmSync, existsSync } from "node:fs";
import { join } from "node:path";
import type { Precision } from "@rt/compiler-bridge";
import { type Device, load, type Tensor, tensor } from "@rt/runtime";
import type { Input } from "../onnxruntime/zoo.ts";

const pathsOf = (folder: string, name: string, precision: Precision): string[] =>
  ["vmfb", "irpa"].map((extension) => join(folder, name, `${precision}.${extension}`));

export async function saveModule(folder: string, name: string, onnx: string, precision: Precision): Promise<void> {
  const { compile } = await import("@rt/compiler-bridge");
  const [module, weights] = pathsOf(folder, name, precision);
  using compiled = await compile(onnx, { target: "cuda:sm_80", precision });
  mkdirSync(join(folder, name), { recursive: true });
  rmSync(weights, { force: true });
  for (const path of compiled.parameters.model ?? []) copyFileSync(path, weights);
  copyFileSync(compiled.path, module);
}

export interface OnDevice extends Disposable {
  /** Puts the inputs on the device, and gives a call with them, which returns when its results are ready. */
  bind(inputs: readonly Pick<Input, "elements" | "shape" | "dtype">[]): () => Tensor[];
}

export async function loadModule(
  device: Device,
  folder: string,
  name: string,
  precision: Precision,
): Promise<OnDevice> {
  const [module, weights] = pathsOf(folder, name, precision);
  const parameters = existsSync(weights) ? { model: [weights] } : undefined;
  const model = await load<{ main(...args: Tensor[]): Tensor | Tensor[] }>(module, { device, parameters });
  const owned: Disposable[] = [model];
  return {
    bind(inputs) {
      const args = inputs.map(({ elements, shape, dtype }) => tensor(elements, shape, dtype, { device }));
      owned.push(...args);
      return () => [model.callSync("main", args)].flat();
    },
    [Symbol.dispose]: () => owned.forEach((each) => each[Symbol.dispose]()),
  };
}
