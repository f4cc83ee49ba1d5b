// The layers of transformers, as several exporters spell them. `usually` makes near misses.
import { isFloat } from "@rt/graph/internal";
import { float, i64, type Operand, TYPE_CODES } from "../../support/onnx/index.ts";
import { fixed, type Known, range, type Sizes, steady, type Step, type StepKind } from "./step.ts";

const END = 2 ** 31 - 1;
const near = (s: Step, like: Known, value: number): Operand => s.scalar(like, s.usually(value, value * 1.25));

export function activation(s: Step, like: Known, x: string): string {
  const number = (value: number) => near(s, like, value);
  const halved = (curve: string) => {
    const [a, b, c] = s.random.shuffled([x, number(0.5), s.commuted("Add", curve, number(1))]);
    return s.commuted("Mul", typeof a === "string" ? s.op("Mul", [a, b]) : s.op("Mul", [b, a]), c);
  };
  const cube = () =>
    s.random.chance() ? s.op("Pow", [x, s.scalar(like, s.usually(3, 2))]) : s.op("Mul", [s.op("Mul", [x, x]), x]);
  const relu6 = () => s.op("Clip", [s.op("Add", [x, number(3)]), s.scalar(like, s.usually(0, 2.5)), number(6)]);
  return s.random.pick([
    () => s.op(s.random.pick(["Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Elu"]), [x]),
    () => s.op("Gelu", [x], { approximate: s.random.pick(["none", "tanh"]) }),
    () => s.op("LeakyRelu", [x], { alpha: s.random.pick([0.1, 1.5, -0.5]) }),
    () =>
      halved(
        s.op("Erf", [
          s.random.chance() ? s.op("Div", [x, number(Math.SQRT2)]) : s.op("Mul", [x, number(Math.SQRT1_2)]),
        ]),
      ),
    () =>
      halved(
        s.op("Tanh", [
          s.commuted("Mul", s.commuted("Add", x, s.commuted("Mul", cube(), number(0.044715))), number(0.797885)),
        ]),
      ),
    () => s.commuted("Mul", x, s.op("Sigmoid", [s.random.chance() ? x : s.op("Mul", [x, number(1.702)])])),
    () => s.op("Div", [s.random.chance() ? relu6() : s.commuted("Mul", x, relu6()), number(6)]),
    () => s.op("Min", [s.op("Max", [x, s.scalar(like, s.usually(-0.25, 1))]), number(0.5)]),
    () =>
      s.op("Where", [
        s.op("Less", [x, s.scalar(like, 0)]),
        ...s.usually([s.op("Mul", [x, number(0.2)]), x], [x, s.op("Neg", [x])]),
      ]),
  ])();
}

/** What may follow a product or a convolution whose result has `shape`. `perColumn` is the shape of its bias. */
export function ending(
  s: Step,
  like: Known,
  start: string,
  shape: readonly Sizes[],
  perColumn: readonly Sizes[],
): string {
  const vector = (low?: number, high?: number) =>
    s.operand(like.dtype, s.usually(perColumn, s.narrower(shape)), low, high);
  const residual = () =>
    s.earlier((each) => each.dtype === like.dtype && `${each.shape.join(";")}` === shape.join(";"))?.name;
  const parts = [
    (y: string) => s.commuted(s.usually("Add", "Sub"), y, vector()),
    (y: string) => (s.random.chance() ? s.commuted("Mul", y, vector()) : s.op("Div", [y, vector(0.5, 2)])),
    (y: string) => activation(s, like, y),
    (y: string) => s.commuted("Add", y, s.usually(residual() ?? s.input(like.dtype, shape), start)),
  ];
  return (s.random.chance(0.7) ? parts : s.random.shuffled(parts)).reduce(
    (y, part) => (s.random.chance() ? part(y) : y),
    start,
  );
}

function linear(s: Step, x: Known, columns: number): string {
  const depth = x.shape.at(-1);
  const weights = (shape: Sizes[]) => {
    const stored = x.dtype === "f32" && s.random.chance(0.1) ? "f16" : x.dtype;
    const given = s.weights(stored, shape, depth);
    return stored === x.dtype || typeof given === "string"
      ? s.weights(x.dtype, shape, depth)
      : s.op("Cast", [given], { to: TYPE_CODES.f32 });
  };
  return s.random.pick([
    () => s.op("MatMul", [x.name, weights([depth, fixed(columns)])]),
    () => s.op("MatMul", [x.name, s.op("Transpose", [weights([fixed(columns), depth])])]),
    () => {
      const rows = s.op("Flatten", [x.name], { axis: x.shape.length - 1 });
      const product = s.op("Gemm", [rows, weights([fixed(columns), depth]), s.operand(x.dtype, [fixed(columns)])], {
        transB: 1,
      });
      return s.reshape(product, [...range(x.shape.length - 1).map((axis) => s.sizeOf(x.name, axis)), columns]);
    },
  ])();
}

function norm(s: Step, x: Known): string | undefined {
  const { random } = s;
  const rank = x.shape.length;
  const first = random.chance(0.85) ? rank - 1 : random.int(0, rank - 1);
  const row = x.shape.slice(first);
  // A short row has too little variance to divide by.
  const epsilon =
    row.some((sizes) => sizes.some((size) => size < 4)) || x.dtype === "f16" ? 0.05 : random.pick([1e-5, 0.05]);
  if (x.shape.some((sizes, axis) => sizes.includes(0) && (axis >= first || random.chance(0.3)))) return undefined;
  const weight = () => s.operand(x.dtype, s.usually(row, s.narrower(x.shape)));
  if (random.chance(0.25)) {
    const type = random.pick(["LayerNormalization", "RMSNormalization"]);
    const weights = range(type[0] === "L" ? random.int(1, 2) : 1).map(() => s.operand(x.dtype, row));
    return s.op(type, [x.name, ...weights], { axis: first - rank, epsilon: float(epsilon) });
  }
  const mean = (value: string) => {
    const axes = i64(s.usually(range(rank).slice(first), [x.shape[0].includes(0) ? first : 0]));
    const count = row.reduce((product, sizes) => product * sizes[0], 1);
    return random.chance(0.8)
      ? s.op("ReduceMean", [value, axes])
      : s.op("Div", [s.op("ReduceSum", [value, axes]), s.scalar(x, s.usually(count, count + 1))]);
  };
  const square = (value: string) =>
    random.chance() ? s.op("Pow", [value, s.scalar(x, 2)]) : s.op("Mul", [value, value]);
  const average = random.chance(0.6) ? mean(x.name) : undefined;
  const centered = average ? s.op("Sub", s.usually([x.name, average], [average, x.name])) : x.name;
  const isOnePass = average && epsilon > 0.01 && x.dtype !== "f16" && random.chance(0.3);
  const variance = isOnePass
    ? s.op("Abs", [s.op("Sub", [mean(square(x.name)), square(average)])])
    : mean(square(s.usually(centered, x.name)));
  const radicand = s.commuted("Add", variance, s.scalar(x, epsilon));
  const inverse = random.pick([
    () => s.op("Reciprocal", [s.op("Sqrt", [radicand])]),
    () => s.op("Div", [near(s, x, 1), s.op("Sqrt", [radicand])]),
    () => s.op("Pow", [radicand, near(s, x, -0.5)]),
  ]);
  const affine = (y: string) =>
    ["Mul", "Add"].reduce((sofar, type) => (random.chance(0.7) ? s.commuted(type, sofar, weight()) : sofar), y);
  return random.pick([
    () => affine(s.op("Div", [s.usually(centered, x.name), s.op("Sqrt", [radicand])])),
    () => affine(s.commuted("Mul", centered, inverse())),
    () => s.commuted("Mul", centered, s.commuted("Mul", inverse(), weight())),
    () => {
      const factor = s.commuted("Mul", inverse(), weight());
      return s.commuted(
        "Add",
        s.op("Mul", [x.name, factor]),
        s.op("Sub", [weight(), s.op("Mul", [average ?? x.name, factor])]),
      );
    },
  ])();
}

/** `table` is the shape of the cosines and sines, but for their last axis. */
function rotate(s: Step, like: Known, x: string, width: number, table: readonly Sizes[]): string {
  const half = width / 2;
  const isInterleaved = s.random.chance(0.3);
  const cut = isInterleaved
    ? [s.slice(x, -1, 0, END, 2), s.slice(x, -1, 1, END, 2)]
    : s.random.chance()
      ? [s.slice(x, -1, 0, half), s.slice(x, -1, half, END)]
      : s.node("Split", [x], 2, { axis: -1, num_outputs: 2 });
  const [first, second] = s.usually(cut, cut.toReversed());
  const join = (parts: string[]) => {
    if (s.usually(!isInterleaved, isInterleaved)) return s.op("Concat", parts, { axis: -1 });
    const pairs = s.op(
      "Concat",
      parts.map((part) => s.op("Unsqueeze", [part, i64([-1])])),
      { axis: -1 },
    );
    return s.op("Reshape", [pairs, s.op("Shape", [x])], { allowzero: 1 });
  };
  const tables = (length: number) =>
    range(2).map(() => s.op("Identity", [s.operand(like.dtype, [...table, fixed(s.usually(length, 1))])]));
  if (s.random.chance(0.6)) {
    const [cos, sin] = tables(width);
    const turned = join(s.usually([s.op("Neg", [second]), first], [second, s.op("Neg", [first])]));
    return s.commuted(s.usually("Add", "Sub"), s.commuted("Mul", x, cos), s.commuted("Mul", turned, sin));
  }
  const [cos, sin] = tables(half);
  const times = (a: string, b: string) => s.commuted("Mul", a, b);
  return join([
    s.op("Sub", [times(first, cos), times(second, sin)]),
    s.commuted("Add", times(second, s.usually(cos, sin)), times(first, sin)),
  ]);
}

function masked(s: Step, like: Known, scores: string, shape: readonly Sizes[], lengths: readonly string[]): string {
  // Beside -60000 in f16, a second mask would round to nothing. onnxruntime does not round there.
  const lowest = s.scalar(like, like.dtype === "f16" ? -20 : s.random.pick([-3.4028234e38, -1e4, -1e31, -2]));
  const keeps = () => s.operand("i1", s.narrower(shape));
  const causal = () => {
    const ones = s.op("ConstantOfShape", [s.vector(lengths)], { value: i64([1]) });
    return s.op("Cast", [s.op("Trilu", [ones], { upper: 0 })], { to: TYPE_CODES.i1 });
  };
  return s.random.pick([
    () => s.commuted(s.usually("Add", s.random.pick(["Sub", "Mul"])), scores, s.operand(like.dtype, s.narrower(shape))),
    () => s.op("Where", [keeps(), ...s.random.shuffled([scores, lowest])]),
    () => s.op("Where", [causal(), scores, s.scalar(like, -Infinity)]),
    () => s.commuted("Add", scores, s.op("Where", [causal(), s.scalar(like, 0), lowest])),
    // A whole row of these would leave only rounding errors of its scores.
    () =>
      s.commuted(
        "Add",
        scores,
        s.op("Where", [keeps(), s.scalar(like, 0), s.scalar(like, like.dtype === "f32" ? -3.4028234e38 : -8)]),
      ),
    () => s.op("Max", [scores, lowest]),
  ])();
}

function attention(s: Step, x: Known): string | undefined {
  const { random } = s;
  if (x.shape.length !== 3) return undefined;
  const [keyHeads, group, width] = [random.int(1, 3), random.pick([1, 1, 2, 3]), random.pick([2, 4, 6, 16, 18])];
  const heads = keyHeads * group;
  const source = random.chance(0.8) ? x : { ...x, shape: x.shape.with(1, s.dynamic(1)) };
  const memory = source === x ? x : { ...source, name: s.input(x.dtype, source.shape) };
  const [batch, length] = range(2).map((axis) => s.sizeOf(x.name, axis));
  const project = (from: Known, count: number) => {
    const product = linear(s, from, count * width);
    const biased = random.chance() ? s.commuted("Add", product, s.operand(x.dtype, [fixed(count * width)])) : product;
    const leading = random.chance() ? [0, 0] : [batch, s.sizeOf(from.name, 1)];
    return s.op("Transpose", [s.reshape(biased, [...leading, count, width])], { perm: [0, 2, 1, 3] });
  };
  let [q, k, v] = [project(x, heads), project(memory, keyHeads), project(memory, keyHeads)];
  if (random.chance(0.3)) [q, k] = [rotate(s, x, q, width, [x.shape[1]]), rotate(s, x, k, width, [memory.shape[1]])];
  const past = random.chance(0.3) ? s.dynamic() : undefined;
  if (past)
    [k, v] = [k, v].map((each) =>
      s.op("Concat", [s.input(x.dtype, [x.shape[0], fixed(keyHeads), past, fixed(width)]), each], { axis: 2 }),
    );
  const keys = s.sizeOf(k, 2);
  const repeat = (each: string) => {
    const axis = s.usually(2, 1);
    const spread = s.op("Expand", [
      s.op("Unsqueeze", [each, i64([axis])]),
      s.vector([batch, ...(axis === 2 ? [keyHeads, group] : [group, keyHeads]), keys, width]),
    ]);
    return s.reshape(spread, [batch, heads, keys, width]);
  };
  if (group > 1 && (keyHeads > 1 || random.chance())) [k, v] = [k, v].map(repeat);

  const scaled = (value: string) =>
    random.chance()
      ? s.op("Div", [value, s.scalar(x, 1.5)])
      : s.commuted("Mul", value, s.scalar(x, s.usually(0.6, -0.6)));
  const maybeScaled = (value: string) => (random.chance(0.4) ? scaled(value) : value);
  const isFlat = random.chance(0.2);
  const flat = (each: string, ...last: (string | number)[]) =>
    isFlat ? s.reshape(each, [s.orInferred(s.op("Mul", [batch, i64([heads])])), ...last]) : each;
  const turned = s.op("Transpose", [flat(k, keys, width)], { perm: isFlat ? [0, 2, 1] : [0, 1, 3, 2] });
  let scores = maybeScaled(s.op("MatMul", [maybeScaled(flat(q, length, width)), maybeScaled(turned)]));
  if (isFlat) scores = s.reshape(scores, [batch, heads, length, keys]);
  const shape = [x.shape[0], fixed(heads), x.shape[1], memory.shape[1].map((size, call) => size + (past?.[call] ?? 0))];
  for (const _ of range(random.pick([0, 1, 1, 2]))) scores = masked(s, x, scores, shape, [length, keys]);
  scores = s.usually(
    () => scores,
    () => s.op("Tanh", [scores]),
  )();
  let weights = s.op("Softmax", [scores], { axis: s.usually(-1, 2) });
  if (random.chance(0.2)) weights = s.op("Where", [s.op("IsNaN", [weights]), s.scalar(x, s.usually(0, 0.5)), weights]);
  let mixed = s.op("MatMul", [
    flat(
      s.usually(
        () => weights,
        () => scaled(weights),
      )(),
      length,
      keys,
    ),
    flat(v, keys, width),
  ]);
  if (isFlat) mixed = s.reshape(mixed, [batch, heads, length, width]);
  return random.chance(0.8)
    ? s.reshape(s.op("Transpose", [mixed], { perm: s.usually([0, 2, 1, 3], [0, 2, 3, 1]) }), [
        batch,
        length,
        heads * width,
      ])
    : mixed;
}

const ofRows =
  (kind: StepKind): StepKind =>
  (s, x) =>
    isFloat(x.dtype) && x.shape.length > 0 ? kind(s, x) : undefined;

export const TRANSFORMER_STEPS: Record<string, StepKind> = {
  linear: ofRows((s, x) => {
    const columns = s.random.pick([1, 3, 8, 16, 33, 70, steady(x.shape.at(-1)) ?? 5]);
    const shape = x.shape.with(-1, fixed(columns));
    const branches = range(s.random.pick([1, 1, 2])).map(() =>
      ending(s, x, linear(s, x, columns), shape, [fixed(columns)]),
    );
    return branches.length === 1 ? branches[0] : s.op(s.random.pick(["Add", "Mul"]), branches);
  }),
  norm: ofRows(norm),
  attention: ofRows(attention),
  rotary: ofRows((s, x) => {
    const width = steady(x.shape.at(-1));
    return width && width % 2 === 0 ? rotate(s, x, x.name, width, s.narrower(x.shape.slice(0, -1))) : undefined;
  }),
  spelledSoftmax: ofRows((s, x) => {
    const axes = () => i64([s.usually(x.shape.length - 1, 0)]);
    if (x.shape.some((sizes) => sizes.includes(0))) return undefined;
    const powers = s.op("Exp", [s.op("Sub", [x.name, s.op(s.usually("ReduceMax", "ReduceMin"), [x.name, axes()])])]);
    return s.op("Div", [powers, s.op(s.usually("ReduceSum", "ReduceMean"), [powers, axes()])]);
  }),
};
