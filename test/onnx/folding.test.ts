// An operator must give the same for constants, which rt folds, as for inputs, for which the compiler writes code.
import { isFloat, rangeOf } from "@rt/graph/internal";
import { expect, test } from "vitest";
import {
  data,
  differenceOf,
  i64,
  model,
  openInRt,
  Random,
  TYPE_CODES,
  useTemporaryCache,
  valuesOf,
} from "../support/onnx/index.ts";

useTemporaryCache();

const words = (text) => text.trim().split(/\s+/);
const DTYPES = Object.keys(TYPE_CODES);
const FLOATS = [
  0,
  -0,
  1,
  -1,
  0.5,
  -0.5,
  1.5,
  2.5,
  -2.5,
  2,
  -3,
  1e-4,
  -1e-7,
  20,
  -20,
  90,
  -110,
  1000.25,
  -54321,
  1e10,
  1e30,
  Infinity,
  -Infinity,
  NaN,
];

/** Edge values, and then seeded ones. */
function samplesOf(dtype) {
  if (dtype === "i1") return [0, 1];
  const [low, high] = rangeOf(dtype);
  const edges = isFloat(dtype)
    ? FLOATS
    : [0n, 1n, 2n, 3n, 7n, 8n, 31n, 32n, 63n, 64n, -1n, -2n, -7n, low, low + 1n, high, high - 1n];
  return [...edges, ...valuesOf(new Random(1).tensor(dtype, [8], undefined, isFloat(dtype) ? 5 : 100))];
}

/** Each case is a name, its operands, and what to make of them. */
function casesOf(dtype) {
  const samples = samplesOf(dtype);
  const x = data(dtype, samples);
  const pairsOf = (seconds) => [
    data(
      dtype,
      samples.flatMap((a) => seconds.map(() => a)),
    ),
    data(
      dtype,
      samples.flatMap(() => seconds),
    ),
  ];
  const each = (types, operands, attributes) =>
    words(types).map((type) => [
      `${type} ${JSON.stringify(attributes ?? {})}`,
      operands,
      (g, inputs) => g.op(type, inputs, attributes),
    ]);
  // What a float becomes in an integer that cannot hold it is not defined.
  const castable = (to) =>
    isFloat(dtype) && !isFloat(to) && to !== "i1"
      ? data(
          dtype,
          samples.filter((value) => value > (to[0] === "u" ? -1 : -100) && value < 100),
        )
      : x;
  const casts = DTYPES.filter((to) => to !== dtype).flatMap((to) =>
    each("Cast", [castable(to)], { to: TYPE_CODES[to] }),
  );
  if (dtype === "i1") return [...casts, ...each("Not", [x]), ...each("And Or Xor Equal", pairsOf(samples))];

  const rows = data(dtype, [...samples, ...samples.toReversed()], [samples.length, 2]);
  const reductions = words("ReduceSum ReduceProd ReduceMax ReduceMin").map((type) => [
    type,
    [rows],
    (g, [input]) => g.op(type, [input, i64([1])]),
  ]);
  const common = [
    ...casts,
    ...reductions,
    ...each("Neg Abs Sign", [x]),
    ...each("Add Sub Mul Min Max Equal Less LessOrEqual", pairsOf(samples)),
  ];
  if (isFloat(dtype)) {
    const functions = `Exp Log Sqrt Erf Sigmoid Floor Ceil Round Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
      Elu Softplus IsNaN IsInf`;
    return [
      ...common,
      ...each(functions, [x]),
      ...each("Sin Cos Tan", [
        data(
          dtype,
          samples.filter((angle) => !(Math.abs(angle) > 1e9)),
        ),
      ]),
      ...each("Div Pow", pairsOf(samples)),
      ...each("Mod", pairsOf(samples), { fmod: 1 }),
    ];
  }
  const divisions = pairsOf(samples.filter((value) => Number(value) !== 0));
  const shifts = ["LEFT", "RIGHT"].flatMap((direction) => each("BitShift", pairsOf(samples), { direction }));
  return [
    ...common,
    ...shifts,
    ...each("Div Mod", divisions),
    ...each("Mod", divisions, { fmod: 1 }),
    ...each("BitwiseAnd BitwiseOr BitwiseXor", pairsOf(samples)),
  ];
}

test.for(process.env.RT_TEST_LARGE ? DTYPES : ["f32", "f16", "f64", "i64", "ui8", "i1"])(
  "folding %s",
  async (dtype) => {
    const cases = casesOf(dtype);
    const inputs = {};
    const folded = model((g) => cases.forEach(([, operands, build]) => g.output(build(g, operands))));
    const computed = model((g) => {
      const asInput = (operand) => {
        const name = `input${Object.keys(inputs).length}`;
        inputs[name] = operand;
        return g.input(name, dtype, operand.shape.with(0, undefined));
      };
      for (const [, operands, build] of cases) g.output(build(g, operands.map(asInput)));
    });
    using first = await openInRt(folded);
    using second = await openInRt(computed);
    const [expected, actual] = [await first.run({}), await second.run(inputs)].map(Object.values);
    const faults = cases.flatMap(([name, operands], index) => {
      const difference = differenceOf(actual[index], expected[index], { f32: 2e-6, f64: 1e-13 }[expected[index].dtype]);
      const at = Number(/element (\d+)/.exec(difference)?.[1]);
      return difference ? [`${name} of ${operands.map((operand) => valuesOf(operand)[at])}: ${difference}`] : [];
    });
    expect(faults).toEqual([]);
  },
);
