// The two halves of quantization, as the graph spells them.
import { cast } from "../../build/elementwise.ts";
import { emit } from "../../build/emit.ts";
import { repeatTo } from "../../build/layout.ts";
import { scalar } from "../../build/sources.ts";
import { type DType, isFloat, rangeOf } from "../../dtype.ts";
import { hasOneElement, scalarOf } from "../../evaluate.ts";
import type { Value } from "../../graph.ts";
import * as size from "../../sizes/index.ts";
import { eitherOrder, operandsOf } from "../match.ts";

export const isByte = (dtype: DType): boolean => dtype === "i8" || dtype === "ui8";

export function withoutReshapes(value: Value): Value {
  return value.node.operation.kind === "reshape" ? withoutReshapes(value.node.operands[0]) : value;
}

/** The bytes, where a value is only those widened. */
export function bytesBehind(value: Value | undefined): Value | undefined {
  const [source] = operandsOf("cast", value && withoutReshapes(value));
  return source && isByte(source.dtype) && source.dtype !== value?.dtype ? source : undefined;
}

/** `(codes - zero) * scale`. The last two have one element, or else the shape of the codes. */
export interface Dequantized {
  readonly codes: Value;
  readonly zero: Value;
  readonly scale: Value;
}

/** `map` gives the value to build on, for one that the match has found. */
export function matchDequantized(value: Value, map: (value: Value) => Value): Dequantized | undefined {
  const { graph, shape } = value;
  const { operation, operands } = value.node;
  if (operation.kind === "transpose" || operation.kind === "reshape") {
    const inner = matchDequantized(operands[0], map);
    const moved = (part: Value): Value => emit(graph, operation, [part], { dtype: part.dtype, shape });
    const kept = (part: Value): Value => (hasOneElement(part.shape) ? part : moved(part));
    return inner && { codes: moved(inner.codes), zero: kept(inner.zero), scale: kept(inner.scale) };
  }
  const [uncast] = operandsOf("cast", value);
  if (uncast && isFloat(uncast.dtype) && isFloat(value.dtype)) return matchDequantized(uncast, map);

  function spread(parameter: Value): Value {
    const [narrower = parameter] = operandsOf("cast", parameter);
    const stored = map(isByte(narrower.dtype) || narrower.dtype === "f16" ? narrower : parameter);
    return hasOneElement(stored.shape) ? stored : repeatTo(stored, shape);
  }
  function matchCentered(centered: Value, scale: Value): Dequantized | undefined {
    const [widened = centered, zero = scalar(graph, "f32", 0)] = operandsOf("sub", centered);
    const [codes] = operandsOf("cast", widened);
    const holdsAll = isFloat(widened.dtype) || widened.dtype === "i32";
    return codes && isByte(codes.dtype) && holdsAll && size.sameShape(codes.shape, shape)
      ? { codes: map(codes), zero: spread(zero), scale: spread(scale) }
      : undefined;
  }
  return value.dtype === "f32" || value.dtype === "i32"
    ? ((value.dtype === "f32" ? eitherOrder("mul", value, matchCentered) : undefined) ??
        matchCentered(value, scalar(graph, "f32", 1)))
    : undefined;
}

/** Whether a zero point is sure to be a value of the codes' type. */
export function isZeroOf(zero: Value, dtype: DType): boolean {
  const [number, [low, high]] = [scalarOf(zero), rangeOf(dtype)];
  if (number !== undefined) return Number.isInteger(number) && number >= low && number <= high;
  return (bytesBehind(zero) ?? zero).dtype === dtype;
}

/** `clamp(round(x / scale) + zero, low, high)`, with one scale and one zero point. */
export interface Quantized {
  readonly x: Value;
  readonly scale: Value;
  readonly zero: Value;
  readonly low: number;
  readonly high: number;
}

export function matchQuantized(result: Value): Quantized | undefined {
  const { graph, dtype } = result;
  const [clamped] = isByte(dtype) ? operandsOf("cast", result) : [];
  const [raised, top] = operandsOf("min", clamped);
  const [shifted, bottom] = operandsOf("max", raised);
  const [rounded = shifted, zero = scalar(graph, "f32", 0)] = operandsOf("add", shifted);
  const [steps] = operandsOf("round", rounded);
  if (!steps || !top || !bottom || steps.dtype !== "f32") return undefined;
  const [dividend, divisor] = operandsOf("div", steps);
  const [x, scale] =
    divisor && hasOneElement(divisor.shape) ? [dividend as Value, divisor] : [steps, scalar(graph, "f32", 1)];
  const [low = NaN, high = NaN] = [bottom, top].map(scalarOf);
  const isPlain = [bottom, top, zero].every((each) => hasOneElement(each.shape) && isZeroOf(each, dtype));
  return isPlain && low <= high && size.sameShape(x.shape, result.shape)
    ? { x, scale, zero: cast(zero, "f32"), low, high }
    : undefined;
}
