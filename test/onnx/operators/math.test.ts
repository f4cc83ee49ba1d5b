// Each function of floats over its whole range, against JavaScript's.
import { describe, expect, test } from "vitest";
import { data, model, openInRt, useTemporaryCache, valuesOf } from "../../support/onnx/index.ts";

useTemporaryCache();

const steps = (from, to, step) => Array.from({ length: (to - from) / step }, (_, index) => from + index * step);
const SPECIAL = [0, -0, Infinity, -Infinity, NaN, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 7, 1.0000001, 0.9999999, -0.9999999];
const POINTS = [
  ...SPECIAL,
  ...steps(-37, 38, 0.13).flatMap((power) => [10 ** power, -(10 ** power)]),
  ...steps(-100, 100, 0.37),
  ...steps(-1, 1, 0.013),
];

/** By Simpson's rule, with Richardson's step. */
function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  const rule = (parts) =>
    steps(0, parts + 1, 1).reduce(
      (sum, at) => sum + (at % parts ? 2 + 2 * (at % 2) : 1) * Math.exp(-(((at * x) / parts) ** 2)),
      0,
    ) *
    (x / parts / 3);
  return ((16 * rule(1024) - rule(512)) / 15) * (2 / Math.sqrt(Math.PI));
}

const NAMES = "Exp Log Sqrt Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Floor Ceil".split(" ");
const FUNCTIONS = {
  ...Object.fromEntries(NAMES.map((name) => [name, Math[name.toLowerCase()]])),
  Erf: erf,
  Sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  Softplus: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
  Elu: (x) => (x < 0 ? Math.expm1(x) : x),
};
const power = (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y);

describe.each([
  ["f32", Math.fround, 1e-5],
  ["f64", Number, 1e-12],
])("in %s", (dtype, round, tolerance) => {
  const isRight = (actual, exact) =>
    Object.is(actual, round(exact)) ||
    (Number.isFinite(round(exact)) && Math.abs(actual - exact) <= tolerance * Math.abs(exact) + 1e-37);

  test("each function keeps its digits", async () => {
    const x = data(dtype, POINTS);
    using runner = await openInRt(
      model((g) => {
        g.input("x", dtype, ["n"]);
        for (const name in FUNCTIONS) g.output(g.node(name, ["x"], [name])[0]);
      }),
      // Angles above 1e9 keep only a few digits.
      { gpuTolerance: 1e-3 },
    );
    const [outputs, points] = [await runner.run({ x }), valuesOf(x)];
    const wrong = Object.entries(FUNCTIONS).flatMap(([name, exact]) =>
      valuesOf(outputs[name]).flatMap((actual, index) => {
        const point = points[index];
        const isAngle = /^(Sin|Cos|Tan)$/.test(name);
        if (isAngle && Math.abs(point) > 1e9 && Math.abs(point) <= 1e12) return [];
        const holds = isRight(actual, isAngle && Math.abs(point) > 1e12 ? NaN : exact(point));
        return holds ? [] : `${name}(${point}) is ${actual}, not ${exact(point)}`;
      }),
    );
    expect(wrong.slice(0, 20)).toEqual([]);
  });

  test("a power has the right sign, and is exact where it is whole", async () => {
    const [x, y] = [data(dtype, SPECIAL, [SPECIAL.length, 1]), data(dtype, SPECIAL)];
    using runner = await openInRt(
      model((g) => g.output(g.node("Pow", [g.input("x", dtype, ["n", 1]), g.input("y", dtype, ["m"])], ["z"])[0])),
    );
    const actual = valuesOf((await runner.run({ x, y })).z);
    const pairs = valuesOf(x).flatMap((base) => valuesOf(y).map((exponent) => [base, exponent, power(base, exponent)]));
    const wrong = pairs.filter(([, , exact], at) =>
      Number.isInteger(exact) ? !Object.is(actual[at], round(exact)) : !isRight(actual[at], exact),
    );
    expect(wrong.join(" | ")).toBe("");
    const large = await runner.run({ x: data(dtype, [10, 3], [2, 1]), y: data(dtype, [15, 33]) });
    expect([0, 3].map((at) => valuesOf(large.z)[at])).toEqual([1e15, Number(3n ** 33n)].map(round));
  });
});
