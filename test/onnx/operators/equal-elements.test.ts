// The compiler finds out that all elements of these values are equal, and each must still count in a total.
import { describeCases, f32, i64, useTemporaryCache } from "../../support/onnx/index.ts";

useTemporaryCache();

const toFloat = (g, x) => g.op("Cast", [x], { to: 1 });
const shaped = (g, value, like) => g.op("Expand", [value, g.op("Shape", [like])]);

const VALUES = {
  "a repeated constant": (g, input, shape) => shaped(g, f32(1.5), input(shape)),
  "a repeated size": (g, input, shape) => shaped(g, toFloat(g, g.op("Size", [input(["n"])])), input(shape)),
  "a repeated input": (g, input, shape) => shaped(g, input([]), input(shape)),
  "a look-up in equal elements": (g, input, shape) => g.op("Gather", [f32([1.5, 1.5]), input(shape, "i64", 0, 1)]),
  "a choice between equals": (g, input, shape) => g.op("Where", [input(shape, "i1"), f32(1.5), f32(1.5)]),
  "a comparison that always holds": (g, input, shape) => {
    const x = input(shape, "i32");
    return g.op("Add", [toFloat(g, g.op("Equal", [x, x])), f32(0.5)]);
  },
  "integers times zero": (g, input, shape) =>
    toFloat(g, g.op("Add", [g.op("Mul", [input(shape, "i64"), i64(0)]), i64(2)])),
  "a choice that is always the constant": (g, input, shape) => {
    const x = input(shape, "i32");
    return g.op("Where", [g.op("Equal", [x, x]), f32(1.5), input(shape)]);
  },
};

const TOTALS = {
  sum: (g, x) => g.op("ReduceSum", [x, i64([-1])]),
  "whole sum": (g, x) => g.op("ReduceSum", [x]),
  product: (g, x) => g.op("ReduceProd", [x, i64([-1])]),
  minimum: (g, x) => g.op("ReduceMin", [x, i64([-1])]),
  "whole maximum": (g, x) => g.op("ReduceMax", [x]),
  "place of the minimum": (g, x) => g.op("ArgMin", [x], { axis: 1 }),
  "running sum": (g, x) => g.op("CumSum", [x, i64(1)]),
  "matrix product": (g, x) => g.op("MatMul", [x, g.op("Transpose", [x])]),
  convolution: (g, x) => g.op("Conv", Array(2).fill(g.op("Unsqueeze", [x, i64([0])]))),
  average: (g, x) => g.op("AveragePool", [g.op("Unsqueeze", [x, i64([0])])], { kernel_shape: [2] }),
};

for (const [shape, kernels] of [
  [[3, 4], true],
  [["n", "t"], true],
  [[8, "t"], false],
]) {
  describeCases(
    `of ${shape.join(" by ")}${kernels ? "" : ", without rt's kernels"}`,
    Object.fromEntries(
      Object.entries(VALUES).flatMap(([what, value]) =>
        Object.entries(TOTALS).map(([name, total]) => [
          `the ${name} of ${what}`,
          (g, input) => total(g, value(g, input, shape)),
        ]),
      ),
    ),
    { kernels },
  );
}
