// Turns floats into bytes, and tells the kernels what those stand for.
import * as kernels from "@rt/kernels/internal";
import { cast, max, min } from "../../build/elementwise.ts";
import { concat, reshape } from "../../build/layout.ts";
import { quantizationOfRange } from "../../build/quantization.ts";
import { reduce } from "../../build/reductions.ts";
import type { DType } from "../../dtype.ts";
import { scalarOf } from "../../evaluate.ts";
import type { Value } from "../../graph.ts";
import type { Pass } from "../../passes/rewrite.ts";
import * as size from "../../sizes/index.ts";
import { callKernel } from "../call.ts";
import { functionOf, matchReduce, operandsOf } from "../match.ts";
import { bytesBehind, type Quantized, withoutReshapes } from "./match.ts";

function callRange(x: Value): Value {
  const [scalars, shape] = [{ length: size.product(x.shape) }, [kernels.RANGE_LENGTH]];
  return callKernel(kernels.range, { tensors: { x }, scalars, shape, work: x.shape });
}

/** The tensor from whose range the two come, as in dynamic quantization. */
function matchRange(scale: Value, zero: Value): Value | undefined {
  const [isFlat] = operandsOf("select", withoutReshapes(scale));
  const [least] = operandsOf("min", operandsOf("equal", isFlat)[0]);
  const source = matchReduce("min", least && withoutReshapes(least))?.source;
  if (source?.dtype !== "f32") return undefined;
  // Equal operations give one value, so building them again shows whether these are they.
  const expected = quantizationOfRange(source);
  const given = [scale, bytesBehind(zero) ?? zero].map(withoutReshapes);
  return given.every((each, index) => each === expected[index]) ? source : undefined;
}

/** The kernels' operand `quantization`, for values of the new graph that each have one element. */
export function quantizationOf(scale: Value, zero: Value): { quantization: Value; isRange: boolean } {
  const x = matchRange(scale, zero);
  if (!x) {
    const parts = [scale, zero].map((each) => reshape(cast(each, "f32"), [1]));
    return { quantization: concat(parts, 0), isRange: false };
  }
  return { quantization: callRange(x), isRange: true };
}

/** The least or the greatest of a whole tensor and 0, for a model that does more with a dynamic scale than multiply by it. */
export function fuseExtreme(result: Value, pass: Pass): Value | undefined {
  const fn = functionOf(result);
  if ((fn !== "min" && fn !== "max") || result.dtype !== "f32" || result.rank > 0) return undefined;
  const [reduced, zero] = result.node.operands;
  const x = scalarOf(zero) === 0 ? matchReduce(fn, withoutReshapes(reduced))?.source : undefined;
  if (!x || x.isConstant || x.shape.includes(0)) return undefined;
  return { min, max }[fn](reshape(reduce(fn, callRange(pass.map(x))), []), 0);
}

export function callQuantize({ x, scale, zero, low, high }: Quantized, dtype: DType, pass: Pass): Value {
  const { quantization, isRange } = quantizationOf(pass.map(scale), pass.map(zero));
  const { shape } = x;
  return callKernel(kernels.quantize, {
    tensors: { x: pass.map(x), quantization },
    scalars: { length: size.product(shape), isRange, low, high },
    ...{ dtype, shape, work: shape },
  });
}
