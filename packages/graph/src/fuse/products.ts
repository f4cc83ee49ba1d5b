import { linear, matmul, packedMatrixLength, packMatrix, type WeightType } from "@rt/kernels/internal";
import { cast, mul } from "../build/elementwise.ts";
import { repeatTo, reshape, transpose } from "../build/layout.ts";
import { isHalf } from "../dtype.ts";
import { evaluate } from "../evaluate.ts";
import type { Node, Value } from "../graph.ts";
import type { Pass } from "../passes/rewrite.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { callKernel, packed, viewScalars } from "./call.ts";
import { type EndingOperands, fuseEndings } from "./endings.ts";
import { operandsOf } from "./match.ts";
import { exactHalfType, narrowed } from "./narrow-weights.ts";
import { commonLoops, denseView, fitLoops, isContiguous, matrixViewOf, strideOf, type View, viewOf } from "./views.ts";

/** Of the products that run on rt's kernels. */
export type Precision = "f32" | "bf16";

/** Weights in the type that the model stores them in, where f32 ones are only those widened. */
export function asStored(weights: Value): Value {
  const { operation, operands } = weights.node;
  if (operation.kind === "transpose" || operation.kind === "reshape") {
    const source = asStored(operands[0]);
    if (source === operands[0]) return weights;
    return operation.kind === "reshape" ? reshape(source, weights.shape) : transpose(source, operation.permutation);
  }
  const [source] = operandsOf("cast", weights);
  return source && isHalf(source.dtype) ? source : weights;
}

/** The weights of a product as a matrix, where they are constant and the same for the whole batch. */
export function weightsOf({ operation, operands: [, weights] }: Node): Value | undefined {
  if (operation.kind !== "matmul" || weights.dtype !== "f32" || !weights.isConstant || weights.shape.includes(0))
    return undefined;
  return weights.shape.slice(0, -2).every((each) => each === 1)
    ? asStored(reshape(weights, weights.shape.slice(-2)))
    : undefined;
}

function packWeights(weights: Value, precision: Precision): [format: keyof typeof linear, packed: Value] {
  const [depth, columns] = weights.shape as number[];
  const { base, offset, axes } = matrixViewOf(weights, 2, false);
  const [depthStride, columnStride] = axes.map((axis) => strideOf(axis) as number);
  const half = weights.dtype === "f32" && precision !== "bf16" ? exactHalfType(base) : undefined;
  const type = half ?? (weights.dtype as WeightType);
  const format = precision === "bf16" ? "bf16Pairs" : type;
  function load(): Float32Array | Uint16Array {
    const stored = evaluate(base) as Float32Array;
    const data = half ? narrowed(half, stored) : stored;
    return packMatrix({ type, data, offset: offset as number, depth, columns, depthStride, columnStride }, format);
  }
  const length = packedMatrixLength(format, depth, columns);
  return [format, packed(weights, format, format === "f32" ? "f32" : "i16", length, load)];
}

/** x [..., depth] as the rows of a `linear`. */
export function rowsOf(x: Value): { base: Value } & Record<"rows" | "xOffset" | "xRowStride", Size> {
  const found = viewOf(x);
  const rowStrideOf = ({ axes }: View): ReturnType<typeof strideOf> => strideOf(...axes.slice(0, -1));
  const view = isContiguous(found.axes[x.rank - 1]) && rowStrideOf(found) !== undefined ? found : denseView(x);
  const rows = size.product(x.shape.slice(0, -1));
  return { base: view.base, rows, ...viewScalars("x", view.offset, { Row: rowStrideOf(view) }) };
}

/** x [..., depth] times constant weights [depth, columns], as one matrix [rows, columns]. */
export function callLinear(x: Value, stored: Value, precision: Precision, ending: EndingOperands): Value {
  const weights = ending.scale ? mul(cast(stored, "f32"), ending.scale) : stored;
  const [format, panels] = packWeights(weights, precision);
  const [depth, columns] = weights.shape;
  const { base, ...rows } = rowsOf(x);
  return callKernel(linear[format], {
    tensors: { x: base, weights: panels, ...ending.tensors },
    scalars: { ...rows, columns, depth, ...ending.scalars },
    shape: [rows.rows, columns],
    work: [rows.rows, columns, depth],
  });
}

function callMatmul(operands: readonly Value[], result: Value): Value | undefined {
  const whole = operands.map((each) => repeatTo(each, [...result.shape.slice(0, -2), ...each.shape.slice(-2)]));
  for (const views of [whole.map((each) => matrixViewOf(each, 2, false)), whole.map(denseView)]) {
    const [outer, inner] = fitLoops(commonLoops(views, 2), 2, 2) ?? [];
    if (!outer) continue;
    const [a, b] = views.map(({ axes }, index) => ({
      Outer: outer.strides[index],
      Inner: inner.strides[index],
      Row: strideOf(axes[axes.length - 2]),
      Column: strideOf(axes[axes.length - 1]),
    }));
    const [rows, columns, depth] = [...result.shape.slice(-2), whole[0].shape[result.rank - 1]];
    const strides = { ...viewScalars("a", views[0].offset, a), ...viewScalars("b", views[1].offset, b) };
    return callKernel(matmul, {
      tensors: { a: views[0].base, b: views[1].base },
      scalars: { outer: outer.size, inner: inner.size, rows, columns, depth, ...strides },
      shape: result.shape,
      work: [...result.shape, depth],
    });
  }
  return undefined;
}

export function fuseProduct(node: Node, pass: Pass, precision: Precision): Value | undefined {
  const [[result], operands] = [node.results, node.operands.map(pass.map)];
  const weights = weightsOf(node);
  if (!weights) return callMatmul(operands, result);
  return fuseEndings(result, weights.dtype === "f32", pass, (ending) =>
    callLinear(operands[0], weights, precision, ending),
  );
}
