// Softmax, and layer and RMS norms.
import { norm, softmax } from "@rt/kernels/internal";
import { withoutOnes } from "../build/emit.ts";
import { scalarOf } from "../evaluate.ts";
import type { Node, Value } from "../graph.ts";
import type { Pass } from "../passes/rewrite.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { callKernel } from "./call.ts";
import {
  eitherOrder,
  matchMean,
  matchReduce,
  operandsOf,
  otherOperand,
  type Reduced,
  soleUse,
  startOfRows,
} from "./match.ts";

function rowsOf({ shape }: Value, start: number): { rows: Size; columns: Size } {
  return { rows: size.product(shape.slice(0, start)), columns: size.product(shape.slice(start)) };
}

/** Any value is some other to a power: through square roots, reciprocals and constant exponents. */
function asPower(value: Value): { base: Value; power: number } {
  const [[root], [one, divisor], [raised, exponent]] = (["sqrt", "div", "pow"] as const).map((fn) =>
    operandsOf(fn, value),
  );
  const source = root ?? raised ?? (one && scalarOf(one) === 1 ? divisor : undefined);
  const own = root ? 0.5 : exponent ? scalarOf(exponent) : -1;
  if (!source || own === undefined || Math.abs(own) > 1) return { base: value, power: 1 };
  const { base, power } = asPower(source);
  return { base, power: power * own };
}

/** Tries `match` on each way to read a value as `x / base^power`. */
function matchQuotient<Result>(
  value: Value,
  power: number,
  match: (x: Value, base: Value) => Result | undefined,
): Result | undefined {
  const by = (x: Value, other: Value, sign: number): Result | undefined =>
    asPower(other).power === sign * power ? match(x, asPower(other).base) : undefined;
  const [dividend, divisor] = operandsOf("div", value);
  return dividend && divisor ? by(dividend, divisor, 1) : eitherOrder("mul", value, (a, b) => by(a, b, -1));
}

const isOver = (reduced: Reduced | undefined, source: Value | undefined, start: number | undefined): boolean =>
  reduced !== undefined && reduced.source === source && startOfRows(reduced) === start;

export interface Softmax {
  readonly source: Value;
  /** The first axis of a row. */
  readonly start: number;
  /** The nodes between the source and the result, that included. */
  readonly steps: readonly Node[];
}

export function matchSoftmax(result: Value): Softmax | undefined {
  return matchQuotient(result, 1, (powers, total) => {
    const [shifted] = operandsOf("exp", powers);
    const [source, top] = operandsOf("sub", shifted);
    const sum = matchReduce("add", total);
    const start = sum && startOfRows(sum);
    if (start === undefined || sum?.source !== powers || !source || !isOver(matchReduce("max", top), source, start))
      return undefined;
    const steps = [top, shifted, powers, total, ...result.node.operands, result].map((step) => (step as Value).node);
    return size.sameShape(result.shape, source.shape) ? { source, start, steps } : undefined;
  });
}

export function fuseSoftmax(result: Value, pass: Pass): Value | undefined {
  const found = matchSoftmax(result);
  const { shape } = result;
  return (
    found &&
    callKernel(softmax, {
      tensors: { x: pass.map(found.source) },
      scalars: rowsOf(result, found.start),
      shape,
      work: shape,
    })
  );
}

interface Norm {
  readonly x: Value;
  /** An RMS norm has none. */
  readonly mean?: Value;
  readonly start: number;
  readonly epsilon: number;
  readonly scale?: Value;
  readonly shift?: Value;
}

function squareRootOf(value: Value | undefined): Value | undefined {
  const [a, b] = operandsOf("mul", value);
  return a === b ? a : undefined;
}

/** The norms that could divide by the root of this: `variance + epsilon`. */
function normsOf(radicand: Value): Norm[] {
  const added = eitherOrder("add", radicand, (a, b) =>
    scalarOf(b) === undefined ? undefined : ([a, scalarOf(b) as number] as const),
  );
  const [variance, epsilon] = added ?? [radicand, 0];
  // The variance may be the mean of the squares less the square of the mean.
  const [meanOfSquares, squaredMean] = operandsOf("sub", variance);
  const squares = matchMean(meanOfSquares ?? variance);
  const [squared, start] = [squareRootOf(squares?.source), squares && startOfRows(squares)];
  if (!squared || start === undefined) return [];
  const [x, mean] = squaredMean ? [squared, squareRootOf(squaredMean)] : operandsOf("sub", squared);
  const centered = x && mean && isOver(matchMean(mean), x, start) ? [{ x, mean, start, epsilon }] : [];
  return squaredMean ? centered : [...centered, { x: squared, start, epsilon }];
}

function isNormalizedBy(numerator: Value, { x, mean }: Norm): boolean {
  const [a, b] = operandsOf("sub", numerator);
  return mean ? a === x && b === mean : numerator === x;
}

/** Whether a value has just one element for each column of a norm's rows. */
function isPerColumn(value: Value | undefined, { x, start }: Norm): value is Value {
  if (!value || value.rank > x.rank) return false;
  const row = x.shape.slice(start);
  return (
    size.sameShape(value.shape.slice(-row.length), row) && withoutOnes(value.shape).length === withoutOnes(row).length
  );
}

/** For `rsqrt(variance + epsilon) * scale`, which Flax and TensorFlow compute before they touch x. */
function scaledNormsOf(factor: Value): Norm[] {
  const found = matchQuotient(factor, 0.5, (scale, radicand) => {
    const norms = normsOf(radicand).filter((each) => isPerColumn(scale, each));
    return norms.length > 0 ? norms.map((each) => ({ ...each, scale })) : undefined;
  });
  return found ?? [];
}

function matchNorm(result: Value): Norm | undefined {
  return (
    matchQuotient(result, 0.5, (numerator, radicand) =>
      normsOf(radicand).find((each) => isNormalizedBy(numerator, each)),
    ) ??
    eitherOrder("mul", result, (numerator, factor) =>
      scaledNormsOf(factor).find((each) => isNormalizedBy(numerator, each)),
    ) ??
    // TensorFlow's is x * factor + (shift - mean * factor).
    eitherOrder("add", result, (scaled, rest) =>
      eitherOrder("mul", scaled, (x, factor) => {
        const [shift, scaledMean] = operandsOf("sub", rest);
        const mean = otherOperand("mul", scaledMean, factor);
        const found = mean && scaledNormsOf(factor).find((each) => each.x === x && each.mean === mean);
        return found && isPerColumn(shift, found) ? { ...found, shift } : undefined;
      }),
    )
  );
}

export function fuseNorm(result: Value, pass: Pass): Value | undefined {
  const found = matchNorm(result);
  const { shape } = result;
  if (!found || !size.sameShape(found.x.shape, shape)) return undefined;
  const build = ({ x, mean, start, epsilon, scale, shift }: Norm): Value =>
    callKernel(norm, {
      tensors: { x: pass.map(x), scale: scale && pass.map(scale), shift: shift && pass.map(shift) },
      scalars: { ...rowsOf(x, start), epsilon, isRms: !mean, hasScale: Boolean(scale), hasShift: Boolean(shift) },
      shape,
      work: shape,
    });
  let [sofar, last] = [found, result];
  for (const [fn, role] of [
    ["mul", "scale"],
    ["add", "shift"],
  ] as const) {
    const next = soleUse(last, pass);
    const operand = otherOperand(fn, next, last);
    if (!next || sofar[role] || sofar.shift || !isPerColumn(operand, sofar)) continue;
    const longer = { ...sofar, [role]: operand };
    pass.claim(next, () => build(longer));
    [sofar, last] = [longer, next];
  }
  return build(found);
}
