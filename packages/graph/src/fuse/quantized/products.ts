// Products and convolutions of bytes with constant bytes.
import * as kernels from "@rt/kernels/internal";
import { add, cast, mul } from "../../build/elementwise.ts";
import { repeatTo, reshape } from "../../build/layout.ts";
import { hasOneElement, numbersOf } from "../../evaluate.ts";
import type { Node, Origin, Value } from "../../graph.ts";
import type { Pass } from "../../passes/rewrite.ts";
import type { Size } from "../../sizes/formula.ts";
import * as size from "../../sizes/index.ts";
import { callKernel, packed } from "../call.ts";
import { columnConstant, type EndingOperands, endsWithColumns, isPerColumn } from "../endings.ts";
import { windowScalars } from "../images.ts";
import { functionOf, operandsOf, otherOperand, soleUse } from "../match.ts";
import { gridOfCodes, matchBlocked, readBlocked } from "./grids.ts";
import { isZeroOf, matchDequantized, withoutReshapes } from "./match.ts";
import { quantizationOf } from "./quantize.ts";

export interface IntegerProduct {
  /** The first value in f32 that has all the scales. */
  readonly result: Value;
  readonly columns: number;
  readonly origins: readonly Origin[];
  /** The kernels' operands, but for the rest of the ending. `scale` and `bias` are vectors that follow `result`. */
  call(ending: { readonly scale?: Value; readonly bias?: Value }): {
    readonly tensors: Record<"x" | "weights" | "quantization", Value> & { bias: Value | undefined };
    readonly scalars: Record<kernels.IntegerScalar | "hasBias", Size | boolean>;
    readonly shape: readonly Size[];
    readonly work: readonly Size[];
  };
}

/** What makes floats of sums in i32: `(sums + bias) * factors * scale`, of which `factors` are constant. */
interface Rescaling {
  readonly result: Value;
  readonly bias?: Value;
  readonly factors: readonly Value[];
  readonly scale?: Value;
}

function withFactor(sofar: Rescaling, factor: Value, columns: number): Rescaling | undefined {
  if (factor.isConstant) {
    const vector = columnConstant(factor, sofar.result, columns);
    return vector && { ...sofar, factors: [...sofar.factors, vector] };
  }
  // The two operands' scales are most often multiplied first.
  const isScalar = hasOneElement(factor.shape);
  const [a, b] = operandsOf("mul", isScalar ? withoutReshapes(factor) : factor);
  const first = a && withFactor(sofar, a, columns);
  const both = first && b && withFactor(first, b, columns);
  return both ?? (isScalar && !sofar.scale ? { ...sofar, scale: factor } : undefined);
}

function matchRescaling(sums: Value, columns: number, pass: Pass): Rescaling | undefined {
  let sofar: Rescaling = { result: sums, factors: [] };
  for (;;) {
    const result = soleUse(sofar.result, pass);
    const isFloat = sofar.result.dtype === "f32";
    let next: Rescaling | undefined;
    if (result?.node.operation.kind === "reshape") {
      next = endsWithColumns(result, columns) ? { ...sofar, result } : undefined;
    } else if (result && size.sameShape(result.shape, sofar.result.shape)) {
      const other = otherOperand(isFloat ? "mul" : "add", result, sofar.result);
      const bias = other && !isFloat && !sofar.bias && isPerColumn(other, result, columns) ? other : undefined;
      if (other && isFloat) next = withFactor({ ...sofar, result }, other, columns);
      else if (bias || (functionOf(result) === "cast" && result.dtype === "f32"))
        next = { ...sofar, result, bias: bias ?? sofar.bias };
    }
    if (!next) return isFloat ? sofar : undefined;
    sofar = next;
  }
}

const POINTWISE = { strides: [1], dilations: [1], padsBefore: [0], padsAfter: [0] };

function windowOf({
  operation,
  operands: [x, weights],
  results: [y],
}: Node): Record<kernels.WindowScalar, Size> | undefined {
  if (operation.kind === "conv") {
    const fits = operation.groups === 1 && x.rank <= 4;
    return fits ? windowScalars(x.shape, y.shape, weights.shape.slice(0, -2), operation.window) : undefined;
  }
  const asImage = ({ shape }: Value): Size[] => [1, size.product(shape.slice(0, -1)), shape[shape.length - 1]];
  const isMatrix = weights.shape.slice(0, -2).every((each) => each === 1);
  return isMatrix ? windowScalars(asImage(x), asImage(y), [1], POINTWISE) : undefined;
}

/** `node` is a product or a convolution, in i32 or in f32. */
export function matchIntegerProduct(node: Node, pass: Pass): IntegerProduct | undefined {
  const [[sums], [left, right], window] = [node.results, node.operands, windowOf(node)];
  const x = window && size.isStatic(right.shape) ? matchDequantized(left, pass.map) : undefined;
  if (!window || !x || ![x.scale, x.zero].every(({ shape }) => hasOneElement(shape))) return undefined;
  const [depth, columns] = [size.product(right.shape.slice(0, -1)), right.shape.at(-1)] as number[];
  const weights = matchDequantized(reshape(pass.map(right), [depth, columns]), (value) => value);
  if (!weights?.codes.isConstant || depth > kernels.MAX_QUANTIZED_DEPTH || !isZeroOf(x.zero, x.codes.dtype))
    return undefined;
  const [scales, zeros] = [weights.scale, weights.zero].map((parameter) => {
    const found = matchBlocked(parameter);
    return found?.blockSize === Infinity ? [...readBlocked(found, 1, 1, new Float32Array(columns)).data] : undefined;
  });
  const [codes, isSigned] = [weights.codes, weights.codes.dtype === "i8"];
  const fits = (zero: number): boolean => Number.isInteger(zero) && (zero + (isSigned ? 128 : 0)) >> 8 === 0;
  const rescaling: Rescaling | undefined =
    sums.dtype === "i32" ? matchRescaling(sums, columns, pass) : { result: sums, factors: [] };
  if (!scales || !zeros?.every(fits) || !rescaling) return undefined;

  const call: IntegerProduct["call"] = (ending) => {
    const factors = [...rescaling.factors, ...(ending.scale ? [ending.scale] : [])];
    const factor =
      factors.length > 0
        ? repeatTo(
            factors.reduce((a, b) => mul(a, b)),
            [columns],
          )
        : undefined;
    function load(): Int8Array {
      const more = factor && numbersOf(factor);
      const scaled = scales!.map((each, column) => each * (more?.[column] ?? 1));
      return kernels.packIntegers({ depth, columns, codes: gridOfCodes(codes), scales: scaled, zeros: zeros! });
    }
    const layout = `integers by ${[weights.scale, weights.zero, factor].map((each) => each?.node.id).join()}`;
    const scale = rescaling.scale ? pass.map(rescaling.scale) : x.scale;
    const { quantization, isRange } = quantizationOf(scale, x.zero);
    const inner =
      rescaling.bias &&
      [...factors, reshape(scale, [])].reduce(
        (a, b) => mul(a, b),
        cast(reshape(pass.map(rescaling.bias), [size.product(rescaling.bias.shape)]), "f32"),
      );
    const bias = inner && ending.bias ? add(inner, ending.bias) : (inner ?? ending.bias);
    return {
      tensors: {
        x: x.codes,
        weights: packed(codes, layout, "i8", kernels.packedIntegersLength(depth, columns), load),
        quantization,
        bias: bias && repeatTo(bias, [columns]),
      },
      scalars: {
        ...{ ...window, outChannels: columns, isSigned: x.codes.dtype === "i8", isRange },
        ...{ hasZeros: kernels.hasIntegerZeros(zeros, isSigned), hasBias: bias !== undefined },
      },
      shape: sums.shape,
      work: [...sums.shape, depth],
    };
  };
  return { result: rescaling.result, columns, origins: node.origins, call };
}

export function callIntegerProduct(product: IntegerProduct, { scale, tensors, scalars }: EndingOperands): Value {
  const call = product.call({ scale, bias: tensors.bias });
  return callKernel(kernels.integerProduct, {
    ...call,
    tensors: { ...tensors, ...call.tensors },
    scalars: { ...scalars, ...call.scalars },
  });
}
