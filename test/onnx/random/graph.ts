// Grows a random graph step by step. onnxruntime runs each step at once, which tells its shapes and whether to keep it.
import { isFloat } from "@rt/graph/internal";
import {
  countOf,
  type GraphBuilder,
  model,
  openInPeer,
  Random,
  type Tensors,
  valuesOf,
} from "../../support/onnx/index.ts";
import { DTYPES, EXACT_STEPS, ROUNDING_STEPS } from "./basic-steps.ts";
import { IMAGE_STEPS } from "./image-steps.ts";
import { CALLS, type Draft, type Facts, fixed, range, Step, type StepKind } from "./step.ts";
import { TRANSFORMER_STEPS } from "./transformer-steps.ts";

const STARTS: Record<string, StepKind> = {
  anyTensor: (s) =>
    s.input(
      s.random.pick(DTYPES),
      range(s.random.pick([0, 1, 2, 2, 3, 3, 4])).map(() => s.dimension()),
      () => [],
    ),
  constant: (s) =>
    s.op("Identity", [
      s.random.tensor(
        s.random.pick(DTYPES),
        range(s.random.int(0, 3)).map(() => s.random.int(1, 6)),
      ),
    ]),
  // The compiler folds much of what follows these.
  uniform(s) {
    const like = s.input(
      "i1",
      range(s.random.int(1, 3)).map(() => s.dimension()),
      () => [],
    );
    return s.op("ConstantOfShape", [s.op("Shape", [like])], { value: s.random.tensor(s.random.pick(DTYPES), [1]) });
  },
  sequence: (s) =>
    s.input(s.usually("f32", "f16"), [
      s.dimension(),
      s.usually(s.dynamic(), fixed(1)),
      fixed(s.random.pick([4, 6, 16, 35])),
    ]),
  image(s) {
    const space = range(s.random.pick([1, 2, 2, 2, 2, 3])).map(() =>
      s.random.chance() ? s.dynamic(1) : fixed(s.random.int(1, 12)),
    );
    return s.input(s.usually("f32", "f16"), [
      s.random.pick([fixed(1), s.dynamic()]),
      fixed(s.random.pick([1, 3, 4, 16, 18])),
      ...space,
    ]);
  },
};
const BASIC_STEPS = { ...EXACT_STEPS, ...ROUNDING_STEPS };
export const STEP_KINDS: Record<string, StepKind> = { ...STARTS, ...BASIC_STEPS, ...TRANSFORMER_STEPS, ...IMAGE_STEPS };

/** For each start, the steps that mostly follow it. */
const THEMES = [
  ["anyTensor", BASIC_STEPS],
  ["anyTensor", BASIC_STEPS],
  ["constant", BASIC_STEPS],
  ["uniform", BASIC_STEPS],
  ["sequence", TRANSFORMER_STEPS],
  ["sequence", TRANSFORMER_STEPS],
  ["image", IMAGE_STEPS],
] as const;

const MAX_ELEMENTS = 40_000;
/** Larger numbers would make rounding errors grow past the tolerance. */
const MAX_FLOAT = 30;

interface Planned {
  readonly kind: string;
  readonly seed: number;
  readonly facts?: Facts;
}

export interface RandomGraph {
  readonly seed: number;
  readonly hasZeros: boolean;
  readonly steps: readonly Planned[];
}

export interface Drawn extends Draft {
  /** Of the last step. */
  readonly result?: string;
  readonly isExact: boolean;
}

/** Adds a graph's inputs, nodes and outputs to a model. The same graph always gives the same. */
function draw(g: GraphBuilder, { seed, hasZeros, steps }: RandomGraph): Drawn {
  const draft: Draft = {
    prefix: `g${seed}.`,
    hasZeros,
    values: [],
    inputs: range(CALLS).map(() => ({})),
    outputs: new Set(),
    listing: [],
  };
  let [result, isExact] = [undefined, true];
  for (const [index, { kind, seed: stepSeed, facts }] of steps.entries()) {
    const step = new Step(g, new Random(stepSeed), draft);
    const x = step.earlier();
    // A value that is passed over is still checked.
    if (x !== draft.values.at(-1)) draft.outputs.add(result);
    result = STEP_KINDS[kind](step, x);
    isExact = step.isExact && (index === 0 || kind in EXACT_STEPS);
    draft.values.push({ ...facts, name: result });
  }
  if (result) for (const name of draft.outputs.add(result)) g.output(name);
  return { ...draft, result, isExact };
}

/** One model of independent graphs, which takes far less time to compile than each by itself. */
export function modelOf(graphs: readonly RandomGraph[]): { bytes: Uint8Array; drawn: Drawn[] } {
  let drawn: Drawn[] = [];
  const bytes = model((g) => (drawn = graphs.map((graph) => draw(g, graph))), { opset: 23 });
  return { bytes, drawn };
}

/** onnxruntime's outputs for each call. */
export async function expectedOf(bytes: Uint8Array, inputs: readonly Tensors[]): Promise<Tensors[]> {
  using peer = await openInPeer(bytes);
  const outputs = [];
  for (const given of inputs) outputs.push(await peer.run(given));
  return outputs;
}

/** Undefined where the last step does not apply, is invalid in some call, or gives numbers that cannot be compared. */
async function factsOfLastStep(graph: RandomGraph): Promise<Facts | undefined> {
  const { bytes, drawn } = modelOf([graph]);
  const [{ result, inputs, isExact }] = drawn;
  const results = result && (await expectedOf(bytes, inputs).catch(() => undefined))?.map((outputs) => outputs[result]);
  if (
    !results ||
    results.some(
      ({ shape }) => shape.length !== results[0].shape.length || shape.length > 6 || countOf(shape) > MAX_ELEMENTS,
    )
  )
    return undefined;
  const [{ dtype, shape }] = results;
  const most = isFloat(dtype) ? MAX_FLOAT : 1000;
  if (!results.every((each) => valuesOf(each).every((value) => Math.abs(value) <= most))) return undefined;
  return {
    dtype,
    shape: shape.map((_, axis) => results.map((each) => each.shape[axis])),
    isExact: isExact || !isFloat(dtype),
  };
}

export async function randomGraph(seed: number): Promise<RandomGraph> {
  const random = new Random(seed);
  const [start, theme] = random.pick(THEMES);
  const length = 1 + (theme === BASIC_STEPS ? random.int(2, 6) : random.int(1, 3));
  let graph: RandomGraph = { seed, hasZeros: random.chance(), steps: [] };
  for (let tries = 0; graph.steps.length < length && tries < 40; tries++) {
    const kinds = random.chance(0.7) ? theme : random.pick([BASIC_STEPS, BASIC_STEPS, TRANSFORMER_STEPS, IMAGE_STEPS]);
    const step = {
      kind: graph.steps.length === 0 ? start : random.pick(Object.keys(kinds)),
      seed: random.int(0, 2 ** 31 - 1),
    };
    const facts = await factsOfLastStep({ ...graph, steps: [...graph.steps, step] });
    if (facts) graph = { ...graph, steps: [...graph.steps, { ...step, facts }] };
  }
  return graph;
}
