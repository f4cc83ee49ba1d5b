import { expect, test } from "vitest";
import {
  compareWithPeer,
  data,
  differenceOf,
  f32,
  float,
  i64,
  message,
  model,
  openInRt,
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

test("each branch has a scope of its own, and sees the graphs around it", async () => {
  const isPositive = (g, x) => g.op("Less", [f32(0), g.op("ReduceSum", [x], { keepdims: 0 })]);
  // As in merged decoders, the branches use the same names for different values.
  const scaled = (factor) => (b) => {
    b.node("Mul", ["late", b.initializer(f32(factor), "weight")], ["inner"]);
    b.output(b.node("Concat", Array(factor).fill("inner"), ["result"], { axis: 0 })[0]);
  };
  const bytes = model((g) => {
    const [x, z] = [g.input("x", "f32", ["n"]), g.input("z", "f32", [1])];
    const nested = (b) => b.output(b.op("If", [isPositive(b, z)], { then_branch: scaled(2), else_branch: scaled(3) }));
    g.node("Neg", [x], ["late"]);
    g.output(g.node("If", [isPositive(g, x)], ["y"], { then_branch: nested, else_branch: scaled(1) })[0]);
  });
  const sets = [
    [1, 1],
    [1, -1],
    [-1, 1],
  ].map(([x, z]) => ({ x: f32([x]), z: f32([z]) }));
  const outputs = await compareWithPeer(bytes, [...sets, { x: f32([]), z: f32([1]) }]);
  expect(outputs.map(({ y }) => valuesOf(y))).toEqual([[-2, -2], [-3, -3, -3], [1], []]);
});

test("what must hold in one branch is not asked of a call that takes the other", async () => {
  const bytes = model((g) => {
    const [x, past] = [g.input("x", "f32", ["n", 2]), g.input("past", "f32", ["m", 2])];
    const joined = (b) => b.output(b.op("Gather", [b.op("Concat", [past, x], { axis: 1 }), g.input("at", "i64", [1])]));
    const alone = (b) => b.output(b.op("Identity", [x]));
    g.output(g.op("If", [g.input("cached", "i1", [1])], { then_branch: joined, else_branch: alone }));
  });
  const inputs = (cached, rows, at) => ({
    x: random.tensor("f32", [3, 2]),
    past: random.tensor("f32", [rows, 2]),
    at: i64([at]),
    cached: data("i1", [cached]),
  });
  await compareWithPeer(bytes, [inputs(1, 3, 2), inputs(0, 0, 99), inputs(0, 5, 0)]);
});

test("nodes may come in any order, and those that no output needs are left alone", async () => {
  const bytes = model((g) => {
    const x = g.op("Exp", [g.input("x", "f32", ["batch", 2])]);
    const captured = g.op("Sqrt", [x]);
    const branch = (b) => {
      b.output(b.op("Neg", [b.op("Log", [captured])]));
      b.nodes.reverse();
    };
    g.output(g.node("If", [data("i1", 1)], ["y"], { then_branch: branch, else_branch: branch })[0]);
    g.op("nobody.Knows", [x]);
    g.nodes.reverse();
  });
  using runner = await openInRt(bytes);
  expect(differenceOf((await runner.run({ x: f32([2, -1], [1, 2]) })).y, f32([-1, 0.5], [1, 2]))).toBeUndefined();
});

test.for([7, 9, 11, 13, 18])("operators mean what they did in opset %i", async (opset) => {
  const build = (g) => {
    const x = g.input("x", "f32", ["batch", 3, 4]);
    // Each of these moved from attributes to inputs in some opset.
    const moved = (type, since, named, make = i64, rest = {}) =>
      opset < since
        ? g.op(type, [x], { ...named, ...rest })
        : g.op(type, [x, ...Object.values(named).map((each) => make(each))], rest);
    g.output(moved("Unsqueeze", 13, { axes: [0, 2] }));
    g.output(moved("Slice", 10, { starts: [1], ends: [-1], axes: [2] }));
    g.output(moved("Pad", 11, { pads: [0, 1, 0, 0, 0, 2] }));
    g.output(moved("Clip", 11, { min: -0.5, max: 0.25 }, f32));
    g.output(moved("ReduceSum", 13, { axes: [1] }));
    g.output(moved("ReduceMean", 18, { axes: [2] }, i64, { keepdims: 0 }));
    g.output(g.op("Softmax", [x]));
    g.output(g.op("LogSoftmax", [x], { axis: 1 }));
  };
  await compareWithPeer(model(build, { opset }), batches(3, 4).slice(0, 2));
});

test("weights may be sparse, be listed among the inputs, or be stored as lists of numbers", async () => {
  const bytes = model((g) => {
    const x = g.input("x", "f32", ["batch", 2, 3]);
    const listed = g.initializer(f32([1, 2, 3]), g.input("listed", "f32", [3]));
    const flat = g.sparseInitializer(f32([5, 7]), i64([1, 4]), [2, 3]);
    const byAxis = g.sparseInitializer(f32([5, 7]), i64([0, 2, 1, 0], [2, 2]), [2, 3]);
    const floats = message({ 1: [3], 2: TYPE_CODES.f32, 4: [1, 2, 3].map(float) });
    const [shorts, longs] = [
      message({ 1: [3], 2: TYPE_CODES.i16, 5: [-1, 300, -32768] }),
      message({ 1: [3], 2: TYPE_CODES.i64, 7: [-1, 2 ** 40, 0] }),
    ].map((each) => g.op("Cast", [each], { to: TYPE_CODES.f32 }));
    for (const weight of [listed, flat, byAxis, floats, shorts, longs]) g.output(g.op("Mul", [x, weight]));
  });
  await compareWithPeer(bytes, batches(2, 3));
});

// onnxruntime forgets beta there, so the random graphs leave it out.
test("a Gemm of depth 0 gives beta times its bias", async () => {
  const bytes = model((g) => {
    const [a, b] = [g.input("a", "f32", [1, "k"]), g.input("b", "f32", ["k", 2])];
    g.output(g.node("Gemm", [a, b, f32([4, 6])], ["y"], { beta: 0.5 })[0]);
  });
  using runner = await openInRt(bytes);
  const { y } = await runner.run({ a: f32([], [1, 0]), b: f32([], [0, 2]) });
  expect(valuesOf(y)).toEqual([2, 3]);
});
