// A product of bytes that ends in bytes again, perhaps after a sum with other bytes, as in a residual network.
import * as kernels from "@rt/kernels/internal";
import { reshape } from "../../build/layout.ts";
import { roundHalfToEven } from "../../dtype.ts";
import { scalarOf } from "../../evaluate.ts";
import type { Value } from "../../graph.ts";
import type { Pass } from "../../passes/rewrite.ts";
import * as size from "../../sizes/index.ts";
import { matchClamp } from "../activations.ts";
import { callKernel } from "../call.ts";
import { type Ending, endingsOf } from "../endings.ts";
import { eitherOrder, soleUse } from "../match.ts";
import { isZeroOf, matchDequantized, type Quantized } from "./match.ts";
import type { IntegerProduct } from "./products.ts";

/** A quantization whose numbers are known, and which includes the clamp before it. */
interface Rounding {
  readonly x: Value;
  readonly scale: number;
  readonly zero: number;
  readonly low: number;
  readonly high: number;
}

interface Source {
  readonly product: IntegerProduct;
  readonly ending: Ending;
}

function roundingOf(quantized: Quantized): Rounding | undefined {
  const [scale = NaN, zero] = [quantized.scale, quantized.zero].map(scalarOf);
  // The kernel multiplies by its inverse.
  if (!(scale > 1e-30 && scale < 1e30) || zero === undefined) return undefined;
  const { source, ...bounds } = matchClamp(quantized.x);
  const [low, high] = [bounds.low, bounds.high].map((bound) =>
    Math.min(Math.max(roundHalfToEven(Math.fround(bound / scale)) + zero, quantized.low), quantized.high),
  );
  return { x: source, scale, zero, low, high };
}

/** Whether each value from `first` on has one use, up to `last`. */
function leadsOnlyTo(first: Value | undefined, last: Value, pass: Pass): boolean {
  return (
    first !== undefined &&
    (first === last || (first.node.id < last.node.id && leadsOnlyTo(soleUse(first, pass), last, pass)))
  );
}

export class Requantizer {
  /** By the value in f32 that a product comes to, with a scale and a bias at most. */
  readonly #sums = new Map<Value, Source>();
  /** By the bytes that it comes to. */
  readonly #bytes = new Map<Value, Source & { readonly rounding: Rounding }>();

  note(product: IntegerProduct, pass: Pass): void {
    for (const ending of endingsOf(product.result, true, pass, product.columns)) {
      if (!ending.residual && ending.activation === kernels.Activation.none)
        this.#sums.set(ending.result, { product, ending });
    }
  }

  /** `result` is the bytes that `quantized` gives. */
  fuse(result: Value, quantized: Quantized, pass: Pass): Value | undefined {
    const rounding = roundingOf(quantized);
    if (!rounding || !leadsOnlyTo(rounding.x, result, pass)) return undefined;
    const source = this.#sums.get(rounding.x);
    if (source) {
      this.#bytes.set(result, { ...source, rounding });
      return call(source, rounding, result);
    }
    return eitherOrder("add", rounding.x, (a, b) => {
      const [own, other] = [matchDequantized(a, (value) => value), matchDequantized(b, pass.map)];
      const first = own && this.#bytes.get(own.codes);
      if (!first || !other || !leadsOnlyTo(own.codes, rounding.x, pass)) return undefined;
      const { scale, zero, low, high } = first.rounding;
      const [residualScale, residualZero] = [other.scale, other.zero].map(scalarOf);
      if (scalarOf(own.scale) !== scale || scalarOf(own.zero) !== zero) return undefined;
      if (residualScale === undefined || residualZero === undefined || !isZeroOf(other.zero, other.codes.dtype))
        return undefined;
      if (![a, b].every(({ shape }) => size.sameShape(shape, result.shape))) return undefined;
      return call(first, rounding, result, other.codes, {
        ...{ sumScale: scale, sumLow: low - zero, sumHigh: high - zero },
        ...{ residualScale, residualZero, isResidualSigned: other.codes.dtype === "i8" },
      });
    });
  }
}

const NO_SUM = { sumScale: 1, sumLow: 0, sumHigh: 0, residualScale: 0, residualZero: 0, isResidualSigned: false };

function call({ product, ending }: Source, y: Rounding, result: Value, residual?: Value, sum = NO_SUM): Value {
  result.graph.origins = [...new Set([...product.origins, ...result.node.origins])];
  const { tensors, scalars, ...rest } = product.call(ending);
  const bytes = callKernel(kernels.integerProductToBytes, {
    ...rest,
    dtype: result.dtype,
    tensors: { ...tensors, residual },
    scalars: {
      ...scalars,
      ...sum,
      hasResidual: Boolean(residual),
      yScale: y.scale,
      yZero: y.zero,
      yLow: y.low,
      yHigh: y.high,
    },
  });
  return reshape(bytes, result.shape);
}
