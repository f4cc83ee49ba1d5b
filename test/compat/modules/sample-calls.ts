import { type Model, type Tensor, tensor } from "@rt/runtime";

async function valuesOf(model: Model, name: string, ...inputs: Tensor[]): Promise<unknown> {
  try {
    const result = await model.call(name, inputs);
    if (typeof result === "number") return result;
    using owned = result as Tensor;
    return { shape: owned.shape, values: [...(await owned.read())] };
  } finally {
    for (const input of inputs) input.dispose();
  }
}

/** Calls every function of a freshly loaded build of sample.mlir. */
export async function callSample(model: Model): Promise<unknown[]> {
  const floats = (shape: number[], ...values: number[]): Tensor => tensor(new Float32Array(values), shape);
  const integers = (...values: number[]): Tensor => tensor(new Int32Array(values), [4]);
  return [
    await valuesOf(model, "square_add", floats([3], 1, -2, 3), floats([3], 0.5, 10, -9)),
    await valuesOf(model, "surround", integers(1, 2, 3, 4)),
    await valuesOf(model, "accumulate", integers(1, 2, 3, 4)),
    await valuesOf(model, "accumulate", integers(0, 0, 0, -1)),
    await valuesOf(model, "negate", floats([2, 3], 1, 2, 3, -4, 5, 0)),
  ];
}

export const SAMPLE_ANSWERS: readonly unknown[] = [
  { shape: [3], values: [1.5, 14, 0] },
  { shape: [8], values: [-7, -7, 1, 2, 3, 4, -7, -7] },
  4000,
  3000,
  { shape: [2, 3], values: [-1, -2, -3, 4, -5, -0] },
];
