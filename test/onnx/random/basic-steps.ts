// Steps that take any tensor.
import { isFloat } from "@rt/graph/internal";
import { data, type DType, float, i64, TYPE_CODES } from "../../support/onnx/index.ts";
import { fixed, type Known, ONE, range, type Sizes, steady, type Step, type StepKind } from "./step.ts";

export const DTYPES: DType[] = [
  "f32",
  "f32",
  "f32",
  "f32",
  "f16",
  "f64",
  "i64",
  "i64",
  "i32",
  "i8",
  "ui8",
  "i16",
  "i1",
];
const END = 2 ** 31 - 1;

const axisOf = (s: Step, { shape }: Known): number => s.random.int(0, shape.length - 1);
const hasAxes =
  (kind: StepKind): StepKind =>
  (s, x) =>
    x.shape.length > 0 ? kind(s, x) : undefined;
const sizesOf = (s: Step, x: Known): string[] => x.shape.map((_, axis) => s.sizeOf(x.name, axis));

/** An earlier value of x's type, or a new one that broadcasts with x in either direction. */
function partnerOf(s: Step, x: Known, low?: number, high?: number) {
  const earlier =
    low === undefined && s.random.chance(0.3) && s.earlier((each) => each !== x && each.dtype === x.dtype);
  const widened = (sizes: Sizes): Sizes => sizes.map((size) => (size === 1 ? s.random.int(1, 3) : size));
  const shape = s.random.chance(0.8) ? s.narrower(x.shape) : [s.dimension(), ...x.shape.map(widened)];
  return earlier ? earlier.name : s.operand(x.dtype, shape, low, high);
}

function indicesInto(s: Step, sizes: Sizes, shape: readonly Sizes[], dtype: DType = "i64") {
  const least = Math.min(...sizes);
  // No index is valid in an empty axis, though onnxruntime does not always look. It refuses a node with none.
  if (sizes.some((size, call) => size === 0 && shape.every((each) => each[call] > 0))) return undefined;
  if (least > 0 && s.random.chance()) return s.operand(dtype, shape, -least, least - 1);
  return s.input(dtype, shape, (call) => [-sizes[call], Math.max(sizes[call] - 1, 0)]);
}

/** What a subgraph does to a value of the type and rank of x. */
const changed = (s: Step, x: Known, value: string): string =>
  s.random.pick([
    () => s.op("Identity", [value]),
    () => s.op("Concat", [value, value], { axis: axisOf(s, x) }),
    () => s.slice(value, axisOf(s, x), 1, END),
    () => s.op("Transpose", [value]),
    () => s.op("Max", [value, s.random.tensor(x.dtype, [])]),
  ])();

/** They give exact results for exact operands. */
export const EXACT_STEPS: Record<string, StepKind> = {
  transpose: (s, x) => s.op("Transpose", [x.name], { perm: s.random.shuffled(range(x.shape.length)) }),
  unsqueeze: (s, x) => s.op("Unsqueeze", [x.name, i64([s.random.int(-x.shape.length - 1, x.shape.length)])]),
  squeeze(s, x) {
    const axis = x.shape.findIndex((sizes) => steady(sizes) === 1);
    return axis < 0 ? undefined : s.op("Squeeze", [x.name, i64([axis])]);
  },
  flatten: (s, x) => s.op("Flatten", [x.name], { axis: s.random.int(0, x.shape.length) }),
  merge: hasAxes((s, x) => {
    const [sizes, axis] = [sizesOf(s, x), axisOf(s, x)];
    const merged = s.orInferred(s.op("Mul", [sizes[axis], sizes[axis + 1] ?? i64([1])]));
    return s.reshape(x.name, sizes.toSpliced(axis, 2, merged));
  }),
  divide: hasAxes((s, x) => {
    const [sizes, axis] = [sizesOf(s, x), axisOf(s, x)];
    const factor = [4, 3, 2, 1].find((each) => x.shape[axis].every((size) => size % each === 0));
    const rest = s.orInferred(s.op("Div", [sizes[axis], i64([factor])]));
    return s.reshape(x.name, sizes.toSpliced(axis, 1, ...s.random.shuffled([factor, rest])));
  }),
  regroup: hasAxes((s, x) => s.reshape(x.name, s.random.chance(0.7) ? s.random.shuffled(sizesOf(s, x)) : [0, -1])),
  slice: hasAxes((s, x) => {
    const { random } = s;
    const computed = () =>
      s.op(random.pick(["Sub", "Add", "Div", "Mod", "Min", "Max"]), [
        s.sizeOf(x.name, axisOf(s, x)),
        i64([random.int(1, 4)]),
      ]);
    const given = () => s.input("i64", [ONE], () => [-4, 4]);
    const bound = (usual: number) =>
      random.pick([() => usual, () => usual, () => random.int(-4, 4), () => random.int(-4, 4), computed, given])();
    const step = random.pick([1, 1, 1, 2, 3, -1, -2]);
    return s.slice(
      x.name,
      s.spelled(axisOf(s, x), x.shape.length),
      bound(step > 0 ? 0 : -1),
      bound(step > 0 ? END : -END),
      step,
    );
  }),
  split: hasAxes((s, x) => {
    const axis = axisOf(s, x);
    const parts = s.node("Split", [x.name], 2, { axis, num_outputs: 2 });
    return s.random.chance() ? s.random.pick(parts) : s.op("Concat", parts.reverse(), { axis });
  }),
  concat: hasAxes((s, x) => {
    const axis = axisOf(s, x);
    const others = range(s.random.int(1, 2)).map(() =>
      s.usually(s.operand(x.dtype, x.shape.with(axis, s.dimension())), x.name),
    );
    return s.op("Concat", s.random.shuffled([x.name, ...others]), { axis: s.spelled(axis, x.shape.length) });
  }),
  pad: hasAxes((s, x) => {
    const mode = s.random.pick(["constant", "constant", "edge", "reflect", "wrap"]);
    const most = (sizes: Sizes) =>
      mode === "constant" ? 2 : Math.max(Math.min(2, ...sizes.map((size) => size - 1)), 0);
    const least = (sizes: Sizes) => (mode === "constant" && Math.min(...sizes) > 2 ? -1 : 0);
    const pads = [...x.shape, ...x.shape].map((sizes) =>
      s.random.chance() ? 0 : s.random.int(least(sizes), most(sizes)),
    );
    return s.op("Pad", [x.name, i64(pads), s.random.chance() ? undefined : s.operand(x.dtype, [])], { mode });
  }),
  padToMultiple: hasAxes((s, x) => {
    const axis = axisOf(s, x);
    const missing = s.op("Mod", [s.op("Neg", [s.sizeOf(x.name, axis)]), i64([s.random.int(2, 4)])]);
    return s.op("Pad", [x.name, s.vector([0, missing]), undefined, i64([axis])]);
  }),
  tile: hasAxes((s, x) => s.op("Tile", [x.name, i64(x.shape.map(() => s.random.pick([1, 1, 2, 3])))])),
  expand(s, x) {
    const like = s.input("i1", [
      s.dimension(),
      ...x.shape.map((sizes) => (steady(sizes) === 1 ? s.dimension() : s.random.pick([sizes, fixed(1)]))),
    ]);
    return s.op("Expand", [x.name, s.op("Shape", [like])]);
  },
  gather: hasAxes((s, x) => {
    const axis = axisOf(s, x);
    const shape = range(s.random.int(0, 2)).map(() => s.dimension());
    return s.op("Gather", [x.name, indicesInto(s, x.shape[axis], shape, s.random.pick(["i64", "i32"]))], { axis });
  }),
  gatherElements: hasAxes((s, x) => {
    const axis = axisOf(s, x);
    return s.op("GatherElements", [x.name, indicesInto(s, x.shape[axis], x.shape.with(axis, s.dimension()))], { axis });
  }),
  gatherNd: hasAxes((s, x) => s.op("GatherND", [x.name, indicesInto(s, x.shape[0], [s.dimension(), ONE])])),
  scatter: hasAxes((s, x) => {
    // Where indices may repeat, only a reduction has a defined result.
    const reduction = x.dtype === "i1" ? undefined : s.random.pick([undefined, "max", "min"]);
    const [count, axis] = [reduction ? s.dimension() : fixed(1), axisOf(s, x)];
    if (s.random.chance()) {
      const operands = [indicesInto(s, x.shape[0], [count, ONE]), s.operand(x.dtype, x.shape.with(0, count))];
      return s.op("ScatterND", [x.name, ...operands], { reduction });
    }
    const shape = x.shape.with(axis, count);
    return s.op("ScatterElements", [x.name, indicesInto(s, x.shape[axis], shape), s.operand(x.dtype, shape)], {
      axis,
      reduction,
    });
  }),
  triangle: (s, x) => s.op("Trilu", [x.name, s.operand("i64", [], -2, 2)], { upper: s.random.int(0, 1) }),
  where: (s, x) =>
    s.op("Where", [s.operand("i1", s.narrower(x.shape)), ...s.random.shuffled([x.name, partnerOf(s, x)])]),
  extreme: (s, x) => s.commuted(s.random.pick(["Min", "Max"]), x.name, partnerOf(s, x)),
  signs: (s, x) => s.op(x.dtype === "i1" ? "Not" : s.random.pick(["Neg", "Abs", "Relu"]), [x.name]),
  logic: (s, x) =>
    s.commuted(
      s.random.pick(x.dtype === "i1" ? ["And", "Or", "Xor"] : ["BitwiseAnd", "BitwiseXor"]),
      x.name,
      partnerOf(s, x),
    ),
  compare(s, x) {
    const result = s.commuted(s.random.pick(["Less", "Equal", "GreaterOrEqual"]), x.name, partnerOf(s, x));
    return s.isExact ? result : undefined;
  },
  round: (s, x) => (x.isExact ? s.op(s.random.pick(["Floor", "Ceil", "Round", "Sign"]), [x.name]) : undefined),
  cast(s, x) {
    const to = s.random.pick(DTYPES);
    if (isFloat(x.dtype) && !isFloat(to) && (!x.isExact || to === "ui8")) return undefined;
    // onnxruntime skips the rounding between two casts.
    s.isExact &&= to !== "f16";
    return s.op("Cast", [x.name], { to: TYPE_CODES[to] });
  },
  argExtreme: hasAxes((s, x) => {
    const attributes = { axis: axisOf(s, x), keepdims: s.random.int(0, 1), select_last_index: s.random.int(0, 1) };
    return x.isExact ? s.op(s.random.pick(["ArgMax", "ArgMin"]), [x.name], attributes) : undefined;
  }),
  positions: hasAxes((s, x) => {
    const length = s.op("Squeeze", [s.sizeOf(x.name, x.shape.length - 1), i64([0])]);
    const start = s.random.chance() ? i64(0) : s.op("Size", [s.input("i1", [s.dynamic()])]);
    const positions = s.op("Range", [start, s.op("Add", [start, length]), i64(1)]);
    return s.op("Max", [x.name, s.op("Cast", [positions], { to: TYPE_CODES[x.dtype] })]);
  }),
  filled: (s, x) =>
    s.op("Min", [x.name, s.op("ConstantOfShape", [s.op("Shape", [x.name])], { value: data(x.dtype, [1]) })]),
  branches: hasAxes((s, x) => {
    const condition = s.random.chance() ? s.input("i1", []) : s.op("Less", [s.sizeOf(x.name, axisOf(s, x)), i64([3])]);
    const [then_branch, else_branch] = range(2).map(() => s.branch((b) => changed(b, x, x.name)));
    return s.op("If", [condition], { then_branch, else_branch });
  }),
  loop: hasAxes((s, x) => {
    const count = s.op("Squeeze", [s.op("Mod", [s.sizeOf(x.name, axisOf(s, x)), i64([3])]), i64([0])]);
    const body = s.branch((b) => {
      b.g.input(`${count}.iteration`, "i64", []);
      b.g.output(b.op("Identity", [b.g.input(`${count}.condition`, "i1", [])]), "i1");
      return changed(b, x, b.g.input(`${count}.carried`, x.dtype));
    });
    return s.op("Loop", [count, data("i1", 1), x.name], { body });
  }),
};

const SMOOTH = "Sigmoid Tanh Erf Exp Sin Cos Atan Softplus Softsign Elu Selu Celu Mish HardSwish Gelu".split(" ");
const REDUCTIONS = "Sum Sum Mean Mean Max Max Min L1 L2 SumSquare LogSumExp Prod".split(" ");

export const ROUNDING_STEPS: Record<string, StepKind> = {
  arithmetic: (s, x) => s.commuted(s.random.pick(["Add", "Add", "Sub", "Mul"]), x.name, partnerOf(s, x)),
  square: (s, x) => s.op(s.random.pick(["Mul", "Add"]), [x.name, x.name]),
  quotient: (s, x) =>
    s.op(isFloat(x.dtype) ? "Div" : s.random.pick(["Div", "Mod"]), [
      x.name,
      partnerOf(s, x, ...s.random.pick([[1, 3], x.dtype === "ui8" ? [1, 9] : [-3, -1]])),
    ]),
  smooth: (s, x) => (isFloat(x.dtype) ? s.op(s.random.pick(SMOOTH), [x.name]) : undefined),
  power(s, x) {
    if (!isFloat(x.dtype)) return undefined;
    const positive = s.op("Add", [s.op("Abs", [x.name]), s.scalar(x, 0.5)]);
    const type = s.random.pick(["Sqrt", "Log", "Reciprocal", "Pow"]);
    return s.op(type, type === "Pow" ? [positive, s.scalar(x, s.random.pick([2, 3, 0.5, -0.5, -1, 1.7]))] : [positive]);
  },
  clip: (s, x) =>
    s.op("Clip", [x.name, s.usually(s.operand(x.dtype, [], 0, 0), undefined), s.operand(x.dtype, [], 1, 2)]),
  bySize: hasAxes((s, x) =>
    s.op("Mul", [x.name, s.op("Cast", [s.sizeOf(x.name, axisOf(s, x))], { to: TYPE_CODES[x.dtype] })]),
  ),
  reduce: hasAxes((s, x) => {
    const type = s.random.pick(isFloat(x.dtype) ? REDUCTIONS : ["Sum", "Max", "Min"]);
    const axes = s.random.shuffled(range(x.shape.length)).slice(s.random.int(0, x.shape.length - 1));
    // What no elements come to is defined only for some.
    if (type !== "Sum" && axes.some((axis) => x.shape[axis].includes(0))) return undefined;
    return s.op(`Reduce${type}`, [x.name, i64(axes)], { keepdims: s.random.int(0, 1) });
  }),
  runningSum: hasAxes((s, x) =>
    s.op("CumSum", [x.name, i64(axisOf(s, x))], { exclusive: s.random.int(0, 1), reverse: s.random.int(0, 1) }),
  ),
  softmax: hasAxes((s, x) =>
    s.op(s.random.pick(["Softmax", "Softmax", "LogSoftmax"]), [x.name], { axis: s.random.pick([-1, axisOf(s, x)]) }),
  ),
  product: hasAxes((s, x) => {
    const [batch, onLeft] = [s.narrower(x.shape.slice(0, -2)), s.random.chance(0.7)];
    const depth = x.shape.at(onLeft || x.shape.length === 1 ? -1 : -2);
    const matrix = onLeft ? [depth, s.dimension()] : [s.dimension(), depth];
    const isVector = s.random.chance(0.1);
    // With a vector of no elements, onnxruntime leaves the result unwritten.
    if (depth.includes(0) && (isVector || x.shape.length === 1)) return undefined;
    // Nor does it broadcast the left operand's batch where the right one is empty.
    if (!onLeft && x.shape.length > 2 && x.shape.some((sizes) => sizes.includes(0))) return undefined;
    const other = s.weights(x.dtype, isVector ? [depth] : [...batch, ...matrix], depth);
    return s.op("MatMul", onLeft ? [x.name, other] : [other, x.name]);
  }),
  gemm(s, x) {
    if (x.shape.length !== 2) return undefined;
    const [transA, transB, columns] = [s.random.int(0, 1), s.random.int(0, 1), s.dimension()];
    const [rows, depth] = transA ? x.shape.toReversed() : x.shape;
    const weights = s.weights(x.dtype, transB ? [columns, depth] : [depth, columns], depth);
    const [alpha, beta] = range(2).map(() => float(s.random.pick([1, 1, 0.5, -2])));
    return s.op("Gemm", [x.name, weights, s.operand(x.dtype, s.narrower([rows, columns]))], {
      transA,
      transB,
      alpha,
      // onnxruntime forgets beta where the depth is 0.
      beta: depth.includes(0) ? float(1) : beta,
    });
  },
};
