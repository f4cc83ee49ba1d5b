// Recognizes an activation by its algebra, so that the order of its products and sums does not matter.
import { Activation } from "@rt/kernels/internal";
import { scalarOf } from "../evaluate.ts";
import type { Value } from "../graph.ts";
import type { Pass } from "../passes/rewrite.ts";
import * as size from "../sizes/index.ts";
import { eitherOrder, functionOf, isNear, isUsedOnlyBy, matchScaled, operandsOf } from "./match.ts";

export interface ActivationChoice {
  readonly activation: Activation;
  readonly alpha: number;
  readonly beta: number;
}

/** The coefficients, from that of the constant up. */
type Polynomial = readonly number[];

/** `free(x) + factor(x) * curve`, where `curve` is the one step that is no polynomial. */
interface Form {
  readonly free: Polynomial;
  readonly factor: Polynomial;
  readonly curve?: Value;
}

/** No spelling of an activation is longer. */
const MAX_STEPS = 12;
const MAX_DEGREE = 4;

const plus = (a: Polynomial, b: Polynomial): number[] =>
  Array.from({ length: Math.max(a.length, b.length) }, (_, at) => (a[at] ?? 0) + (b[at] ?? 0));
const times = (a: Polynomial, b: Polynomial): number[] =>
  a.reduce<number[]>(
    (sum, each, at) => plus(sum, [...Array<number>(at).fill(0), ...b.map((other) => each * other)]),
    [],
  );
const scaled = (form: Form, by: Polynomial): Form => ({
  ...form,
  free: times(form.free, by),
  factor: times(form.factor, by),
});

function formOf(value: Value, x: Value): Form | undefined {
  const constant = scalarOf(value);
  if (value === x || constant !== undefined) return { free: value === x ? [0, 1] : [constant as number], factor: [] };
  const fn = functionOf(value);
  if (fn !== "add" && fn !== "sub" && fn !== "mul" && fn !== "div" && fn !== "neg")
    return { free: [], factor: [1], curve: value };
  const [a, b] = value.node.operands.map((operand) => formOf(operand, x));
  if (fn === "neg") return a && scaled(a, [-1]);
  if (!a || !b || a.free.length + b.free.length > 2 * MAX_DEGREE) return undefined;
  if (fn === "div") return !b.curve && b.free.length === 1 ? scaled(a, [1 / b.free[0]]) : undefined;
  if (fn === "mul") return !b.curve ? scaled(a, b.free) : !a.curve ? scaled(b, a.free) : undefined;
  if (a.curve && b.curve && a.curve !== b.curve) return undefined;
  const { free, factor } = scaled(b, [fn === "add" ? 1 : -1]);
  return { free: plus(a.free, free), factor: plus(a.factor, factor), curve: a.curve ?? b.curve };
}

export function matchClamp(value: Value): { source: Value; low: number; high: number } {
  const bounded = (fn: "max" | "min"): ReturnType<typeof matchClamp> | undefined =>
    eitherOrder(fn, value, (inner, bound) => {
      const limit = scalarOf(bound);
      if (limit === undefined || Number.isNaN(limit)) return undefined;
      const { source, low, high } = matchClamp(inner);
      return { source, low: Math[fn](low, limit), high: Math[fn](high, limit) };
    });
  return bounded("max") ?? bounded("min") ?? { source: value, low: -Infinity, high: Infinity };
}

function slopeBelowZero(value: Value, x: Value): number | undefined {
  const [condition, onTrue, onFalse] = operandsOf("select", value);
  const [left, right] = [...operandsOf("less", condition), ...operandsOf("lessOrEqual", condition)];
  const [zero, below, above] = left === x ? [right, onTrue, onFalse] : right === x ? [left, onFalse, onTrue] : [];
  const slope = below && matchScaled(below);
  return zero && scalarOf(zero) === 0 && above === x && slope?.source === x ? slope.factor : undefined;
}

/** A constant that was stored in f16 has three digits. */
const isCoarse = (value: Value): boolean => value.isConstant && operandsOf("cast", value)[0]?.dtype === "f16";

function classify(value: Value, x: Value, tolerance: number | undefined): ActivationChoice | undefined {
  const isLike = (a: Polynomial, b: Polynomial): boolean =>
    plus(a, b).every((_, at) => isNear(a[at] ?? 0, b[at] ?? 0, tolerance));
  const choose = (activation: Activation, alpha: number = 0, beta: number = 0): ActivationChoice => ({
    activation,
    alpha,
    beta,
  });
  const { free = [], factor = [], curve } = formOf(value, x) ?? {};
  if (!curve) return undefined;
  const fn = functionOf(curve);
  const { source, low, high } = matchClamp(curve);
  const inner = formOf(source === curve ? curve.node.operands[0] : source, x);
  const is = (expectedFree: Polynomial, expectedFactor: Polynomial, expectedInner?: Polynomial): boolean =>
    isLike(free, expectedFree) &&
    isLike(factor, expectedFactor) &&
    (!expectedInner || (!!inner && !inner.curve && isLike(inner.free, expectedInner)));
  const [offset = 0, slope = 0] = inner?.free ?? [];
  const root = Math.sqrt(2 / Math.PI);

  if (fn === "erf" && is([0, 0.5], [0, 0.5], [0, Math.SQRT1_2])) return choose(Activation.gelu);
  if (fn === "tanh" && is([0, 0.5], [0, 0.5], [0, root, 0, 0.044715 * root])) return choose(Activation.geluTanh);
  if ((fn === "tanh" || fn === "sigmoid") && is([], [1], [0, 1])) return choose(Activation[fn]);
  if (fn === "sigmoid" && is([], [0, 1], [0, slope])) return choose(Activation.swish, slope);
  const leak = slopeBelowZero(curve, x);
  if (leak !== undefined && is([], [1])) return choose(Activation.leakyRelu, leak);
  if (source === curve) return undefined;
  if (is([], [1], [0, 1])) return choose(Activation.clamp, low, high);
  if (low !== 0 || !(high > 0 && high < Infinity)) return undefined;
  if (is([], [1 / high], [offset, slope])) return choose(Activation.hardSigmoid, slope / high, offset / high);
  return is([], [0, 1 / high], [offset, slope]) ? choose(Activation.hardSwish, slope / high, offset / high) : undefined;
}

/** The longest activation of x whose steps, and x itself, nothing else uses. */
export function matchActivation(x: Value, pass: Pass): (ActivationChoice & { result: Value }) | undefined {
  const steps = [x];
  for (let at = 0; at < steps.length && steps.length <= MAX_STEPS; at++) {
    for (const user of pass.users(steps[at])) {
      if (user?.operation.kind !== "elementwise" || user.operation.fn === "cast" || steps.includes(user.results[0]))
        continue;
      const isOfX = user.operands.every((operand) => steps.includes(operand) || scalarOf(operand) !== undefined);
      if (isOfX && size.sameShape(user.results[0].shape, x.shape) && steps.length <= MAX_STEPS)
        steps.push(user.results[0]);
    }
  }
  for (; steps.length > 1; steps.pop()) {
    const result = steps[steps.length - 1];
    const choice = isUsedOnlyBy(
      steps.slice(0, -1),
      steps.map(({ node }) => node),
      pass,
    )
      ? classify(result, x, steps.slice(1).some(({ node }) => node.operands.some(isCoarse)) ? 1e-3 : undefined)
      : undefined;
    if (choice) return { ...choice, result };
  }
  return undefined;
}
