import { expect, test } from "vitest";
import {
  compareWithPeer,
  data,
  f32,
  float,
  i64,
  model,
  Random,
  Reference,
  TYPE_CODES,
  useTemporaryCache,
  valuesOf,
} from "../support/onnx/index.ts";

useTemporaryCache();
const random = new Random(1);
const batches = (...rest) => [3, 1, 0].map((batch) => ({ x: random.tensor("f32", [batch, ...rest]) }));

test("functions take attributes, have defaults, call each other and keep their names to themselves", async () => {
  const bytes = model((g) => {
    const leak = (f, x) => f.node("LeakyRelu", [x], ["y"], { alpha: new Reference("slope", 1) });
    g.define("local.Leak", ["x"], leak, { slope: 0.5 });
    const twice = (f, y) => {
      const [x] = f.node("local.Leak", [y], ["x"], { slope: new Reference("first", 1) });
      return f.op("Add", [f.op("local.Leak", [x]), f32([1, 2])]);
    };
    g.define("other.Twice", ["y"], twice, { first: undefined });
    const x = g.input("x", "f32", ["batch", 2]);
    g.output(g.node("other.Twice", [x], ["y"], { first: float(3) })[0]);
    g.output(g.op("other.Twice", ["y"], { first: 0.25 }));
  });
  const [{ y }] = await compareWithPeer(bytes, [{ x: f32([-2, 4], [1, 2]) }, ...batches(2)]);
  expect(valuesOf(y)).toEqual([-2, 6]);
});

test("each element type goes in and comes out", async () => {
  const dtypes = Object.keys(TYPE_CODES).filter((dtype) => dtype !== "bf16");
  const bytes = model((g) => {
    for (const dtype of dtypes)
      g.output(g.op("Concat", [g.input(dtype, dtype, ["n"]), data(dtype, [1, 0])], { axis: 0 }));
    g.output(g.op("Add", ["i64", i64(2n ** 62n)]));
  });
  const inputs = (count) => Object.fromEntries(dtypes.map((dtype) => [dtype, random.tensor(dtype, [count])]));
  await compareWithPeer(bytes, [inputs(5), inputs(0)]);
});
