// Branches and loops over values of every kind.
import * as ops from "@rt/graph/internal";
import { type Graph, size, type Size, type Value } from "@rt/graph/internal";
import { chosenOf, flatten, formOf, joinForms, knownBefore, outlineOf, type TensorForm, unflatten } from "./forms.ts";
import { type OnnxValue, Variants } from "./kinds.ts";
import { commonShape, emptyStack, store } from "./sequences.ts";

type Results = readonly (OnnxValue | undefined)[];

/** Sizes that both arms know from outside need not pass through the device. */
function chooseOnHost(
  graph: Graph,
  condition: Size,
  epoch: number,
  arms: readonly ops.Arm<Results>[],
  pair: readonly Value[],
): Value | undefined {
  const [a, b] = pair.map((value, side) => arms[side].within(() => ops.hostElements(value)));
  const [shape, other] = pair.map((value, side) => arms[side].within(() => value.shape));
  if (!a || !b || !size.sameShape(shape, other) || knownBefore([...a, ...b], epoch).includes(undefined))
    return undefined;
  const isFlag = pair[0].dtype === "i1";
  const chosen = a.map((each, index) =>
    isFlag
      ? size.or(size.and(condition, each), size.and(size.not(condition), b[index]))
      : size.select(condition, each, b[index]),
  );
  return ops.cast(ops.reshape(ops.vectorOf(graph, chosen), shape), pair[0].dtype);
}

/** The results of `onTrue` where the condition is 1, and of `onFalse` where it is 0. */
export function fork(graph: Graph, condition: Size, onTrue: () => Results, onFalse: () => Results): Results {
  const epoch = graph.nextId();
  return ops.branchWith(graph, condition, onTrue, onFalse, (arms, merge) => {
    const [first, second] = arms.map((arm) =>
      arm.within(() => arm.result.map((value) => value && formOf(value, epoch))),
    );
    if (first.length !== second.length)
      throw ops.invalid(`the two branches have ${first.length} and ${second.length} values`);
    const forms = first.map((form, index) => form && second[index] && joinForms(form, second[index], true));
    const [a, b] = arms.map((arm) =>
      arm.within(() => forms.flatMap((form, index) => (form ? flatten(graph, arm.result[index], form) : []))),
    );
    const onHost = a.map((value, index) => chooseOnHost(graph, condition, epoch, arms, [value, b[index]]));
    const merged = merge(...([a, b].map((side) => side.filter((_, index) => !onHost[index])) as [Value[], Value[]]));
    const tensors = onHost.map((value) => value ?? (merged.shift() as Value));
    return forms.map((form) => form && unflatten(form, tensors));
  });
}

/** Builds a node once for each rank that its inputs can have. Those that it cannot take fail their calls. */
export function forEachVariant(graph: Graph, inputs: Results, build: (inputs: Results) => Results): Results {
  const open = inputs.find((input) => input instanceof Variants);
  if (!open) return build(inputs);
  const [{ holds: condition }] = open.options;
  const assuming = (truth: Size) => (): Results => {
    const narrowed = inputs.map((input) => {
      if (!(input instanceof Variants)) return input;
      const certain = input.options.find(({ holds }) => size.same(holds, truth));
      const possible = certain ? [certain] : input.options.filter(({ holds }) => !size.same(holds, size.not(truth)));
      return possible.length === 1 ? possible[0].value : new Variants(possible);
    });
    return forEachVariant(graph, narrowed, build);
  };
  return fork(graph, condition, assuming(condition), assuming(size.not(condition)));
}

/** For a place that needs one rank: `wanted` if an option has it, and else the first option's. Other calls fail. */
export function withOneRank({ options }: Variants, wanted: number | undefined, what: string): Value {
  const { graph, rank } = (options.find(({ value }) => value.rank === wanted) ?? options[0]).value;
  const fitting = options.filter(({ value }) => value.rank === rank);
  const problem = `${what} was compiled with rank ${rank}, but has another in this call; fix the dimension that decides it`;
  if (fitting.length < options.length)
    ops.check(graph, size.sum(fitting.map(({ holds }) => holds)), problem, "UNIMPLEMENTED");
  return chosenOf(fitting);
}

export interface Step<Carried> {
  readonly carried: readonly Carried[];
  /** These are stacked along a new first axis. */
  readonly collected: readonly Value[];
  /** 0 ends the loop. The default is 1. */
  readonly goesOn?: Size;
}

/** Ends a try at building a loop, which has shown that its values need other forms. */
const AGAIN = Symbol("again");

/** Runs `body` up to `limit` times. */
export function repeat<Carried extends OnnxValue>(
  graph: Graph,
  limit: Size | undefined,
  initial: readonly Carried[],
  body: (iteration: Size, carried: Carried[]) => Step<Carried>,
): Step<Carried> {
  const epoch = graph.nextId();
  let plan = {
    forms: initial.map((value) => formOf(value, epoch)),
    items: [] as TensorForm[],
    mayStop: limit === undefined,
  };
  const outline = (): string =>
    outlineOf({ ...plan, forms: plan.forms.map((form) => (form.kind === "tensor" ? form.options.length : form)) });
  const count = size.max(limit ?? 0, 0);
  const isAllotted = ({ shape }: TensorForm): boolean => !plan.mayStop && !shape.includes(undefined);

  function collect(buffer: Value, iteration: Size, item: Value, form: TensorForm): Value {
    if (isAllotted(form)) return ops.insert(buffer, ops.unsqueeze(item, 0), [iteration, ...item.shape.map(() => 0)]);
    const agrees = item.shape.reduce<Size>(
      (all, each, axis) => size.and(all, size.equal(each, buffer.shape[axis + 1])),
      1,
    );
    ops.check(
      graph,
      size.or(size.equal(iteration, 0), agrees),
      "a scan output has another shape than in the first iteration",
    );
    return store(buffer, iteration, item);
  }

  function iterate(iteration: Size, tensors: Value[]): ops.LoopStep {
    const {
      carried,
      collected,
      goesOn = 1,
    } = body(
      iteration,
      plan.forms.map((form) => unflatten(form, tensors) as Carried),
    );
    const before = outline();
    plan = {
      forms: plan.forms.map((form, index) => joinForms(form, formOf(carried[index], epoch), false)),
      items: collected.map(({ dtype, shape }, index) => ({
        dtype,
        shape: commonShape(knownBefore(shape, epoch), plan.items[index]?.shape ?? shape),
      })),
      mayStop: plan.mayStop || goesOn !== 1,
    };
    if (outline() !== before) throw AGAIN;
    const buffers = collected.map((item, index) => collect(tensors[index], iteration, item, plan.items[index]));
    const done = plan.mayStop && buffers.length > 0 ? [ops.scalar(graph, "i64", size.add(iteration, 1))] : [];
    return {
      carried: [...plan.forms.flatMap((form, index) => flatten(graph, carried[index], form)), ...buffers, ...done],
      goesOn,
    };
  }

  for (;;) {
    const buffers = plan.items.map((item) =>
      isAllotted(item)
        ? ops.full(graph, item.dtype, [count, ...(item.shape as Size[])], 0)
        : emptyStack(graph, item.dtype, item.shape).padded,
    );
    const done = plan.mayStop && buffers.length > 0 ? [ops.scalar(graph, "i64", 0)] : [];
    try {
      const start = plan.forms.flatMap((form, index) => flatten(graph, initial[index], form));
      const tensors = ops.loop(graph, limit, [...start, ...buffers, ...done], iterate);
      const carried = plan.forms.map((form) => unflatten(form, tensors) as Carried);
      const length =
        done.length > 0 ? size.max(ops.sizeOf(tensors.pop() as Value, "the number of iterations"), 0) : count;
      return { carried, collected: tensors.map((buffer) => ops.sliceAxis(buffer, 0, 0, length)) };
    } catch (error) {
      if (error !== AGAIN) throw error;
    }
  }
}
