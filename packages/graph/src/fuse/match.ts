// Small questions about a value, from which the patterns are put together.
import { withoutOnes } from "../build/emit.ts";
import { scalarOf } from "../evaluate.ts";
import type { Node, Value } from "../graph.ts";
import type { Combiner } from "../operations.ts";
import type { Pass } from "../passes/rewrite.ts";
import type { ScalarFunction } from "../scalar-functions.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";

/** Exporters write constants such as 1/sqrt(2) with as few as six digits. */
export const isNear = (a: number | undefined, b: number, tolerance: number = 1e-5): boolean =>
  a !== undefined && Math.abs(a - b) <= tolerance * Math.abs(b);

export function functionOf({ node: { operation } }: Value): ScalarFunction | undefined {
  return operation.kind === "elementwise" ? operation.fn : undefined;
}

/** The operands, where the value is of that function, and otherwise none. */
export function operandsOf(fn: ScalarFunction, value: Value | undefined): readonly (Value | undefined)[] {
  return value && functionOf(value) === fn ? value.node.operands : [];
}

/** Tries `match` on both orders of the operands of a sum or a product. */
export function eitherOrder<Result>(
  fn: ScalarFunction,
  value: Value | undefined,
  match: (a: Value, b: Value) => Result | undefined,
): Result | undefined {
  const [a, b] = operandsOf(fn, value);
  return a && b ? (match(a, b) ?? match(b, a)) : undefined;
}

/** The operand beside `known`, in a sum or a product. */
export function otherOperand(fn: ScalarFunction, value: Value | undefined, known: Value): Value | undefined {
  return eitherOrder(fn, value, (a, b) => (a === known ? b : undefined));
}

/** For a value that is another times a finite constant, or divided by one. */
export function matchScaled(value: Value): { source: Value; factor: number } | undefined {
  const scaled = (source: Value | undefined, factor: number): ReturnType<typeof matchScaled> =>
    source && Number.isFinite(factor) && factor !== 0 && size.sameShape(source.shape, value.shape)
      ? { source, factor }
      : undefined;
  const [dividend, divisor] = operandsOf("div", value);
  if (divisor) return scaled(dividend, 1 / (scalarOf(divisor) ?? NaN));
  return eitherOrder("mul", value, (a, b) => scaled(a, scalarOf(b) ?? NaN));
}

/** Looks through reshapes that only add or drop axes of size 1. */
export function withoutUnitReshape(value: Value): Value {
  const [source] = value.node.operands;
  const isUnit =
    value.node.operation.kind === "reshape" && size.sameShape(withoutOnes(value.shape), withoutOnes(source.shape));
  return isUnit ? source : value;
}

export interface Reduced {
  readonly source: Value;
  /** Those of its axes whose size is not 1. */
  readonly axes: readonly number[];
}

export function matchReduce(fn: Combiner, value: Value | undefined): Reduced | undefined {
  const { operation, operands } = value?.node ?? {};
  if (operation?.kind !== "reduce" || operation.fn !== fn || !operands) return undefined;
  return { source: operands[0], axes: operation.axes.filter((axis) => operands[0].shape[axis] !== 1) };
}

function isSize(value: Value, expected: Size): boolean {
  if (typeof expected === "number") return scalarOf(value) === expected;
  const { operation } = operandsOf("cast", value)[0]?.node ?? {};
  return (
    operation?.kind === "sizes" && value.rank === 0 && size.same(value.graph.resolve(operation.elements[0]), expected)
  );
}

/** `moved` looks through what may lie between the sum and the division. */
export function matchMean(value: Value | undefined, moved: (sum: Value) => Value = (sum) => sum): Reduced | undefined {
  const countOf = ({ source, axes }: Reduced): Size => size.product(axes.map((axis) => source.shape[axis]));
  const [dividend, divisor] = operandsOf("div", value);
  const sum = matchReduce("add", dividend && moved(dividend));
  if (sum && divisor && isSize(divisor, countOf(sum))) return sum;
  const scaled = value && matchScaled(value);
  const scaledSum = matchReduce("add", scaled && moved(scaled.source));
  return scaled && scaledSum && isNear(Number(countOf(scaledSum)), 1 / scaled.factor) ? scaledSum : undefined;
}

/** Where a reduction is of whole rows of its source: the first axis of a row. */
export function startOfRows({ source, axes }: Reduced): number | undefined {
  return axes.length > 0 && withoutOnes(source.shape.slice(axes[0])).length === axes.length ? axes[0] : undefined;
}

/** The result of the one node that uses a value, where nothing else does. */
export function soleUse(value: Value, pass: Pass): Value | undefined {
  const [user, ...others] = pass.users(value);
  return others.length === 0 && user?.results.length === 1 && !("blocks" in user.operation)
    ? user.results[0]
    : undefined;
}

/** Whether nothing but `nodes` uses any of `values`. */
export function isUsedOnlyBy(values: readonly Value[], nodes: readonly Node[], pass: Pass): boolean {
  return values.every((value) => pass.users(value).every((user) => user && nodes.includes(user)));
}
