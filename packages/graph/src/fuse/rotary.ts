// Rotary embeddings, which turn each pair of elements: two halves of a row, or two neighbours.
import { rotary } from "@rt/kernels/internal";
import { concat, repeatTo, reshape, slice, sliceAxis, unsqueeze } from "../build/layout.ts";
import type { Value } from "../graph.ts";
import type { Pass } from "../passes/rewrite.ts";
import * as size from "../sizes/index.ts";
import { callKernel, viewScalars } from "./call.ts";
import { eitherOrder, operandsOf, otherOperand, withoutUnitReshape } from "./match.ts";
import { commonLoops, fitLoops, matrixViewOf } from "./views.ts";

interface Pairs {
  readonly first: Value;
  readonly second: Value;
  readonly isInterleaved: boolean;
}

interface Rotation {
  /** These are values of the new graph. */
  readonly operands: readonly [x: Value, cos: Value, sin: Value];
  readonly isInterleaved: boolean;
}

/** For a value whose rows are those of two others, one after the other or element by element. */
function matchPairs(value: Value): Pairs | undefined {
  const isInterleaved = value.node.operation.kind === "reshape";
  const joined = isInterleaved ? value.node.operands[0] : value;
  const { operation, operands } = joined.node;
  if (operation.kind !== "concat" || operation.axis !== joined.rank - 1 || operands.length !== 2) return undefined;
  if (isInterleaved && joined.shape[operation.axis] !== 2) return undefined;
  const [first, second] = isInterleaved ? operands.map(withoutUnitReshape) : operands;
  const isHalf = ({ shape }: Value): boolean =>
    shape.length > 0 && size.sameShape(shape.with(-1, size.mul(shape[shape.length - 1], 2)), value.shape);
  return isHalf(first) && isHalf(second) ? { first, second, isInterleaved } : undefined;
}

/** Equal operations give one value, so cutting x again shows whether these are its parts. */
function arePartsOf(x: Value, { first, second, isInterleaved }: Pairs, pass: Pass): boolean {
  const half = first.shape[first.rank - 1];
  if (x.rank !== first.rank || !size.same(x.shape[x.rank - 1], size.mul(half, 2))) return false;
  const step = isInterleaved ? 2 : 1;
  return (
    sliceAxis(x, -1, 0, half, step) === pass.map(first) &&
    sliceAxis(x, -1, isInterleaved ? 1 : half, half, step) === pass.map(second)
  );
}

/** `x * cos + join(-second, first) * sin` */
function matchWholeRows(result: Value, pass: Pass): Rotation | undefined {
  return eitherOrder("add", result, (straight, across) =>
    eitherOrder("mul", across, (turned, sin) => {
      const pairs = matchPairs(turned);
      const [second] = operandsOf("neg", pairs?.first);
      if (!pairs || !second) return undefined;
      return eitherOrder("mul", straight, (x, cos) => {
        const isRotation =
          size.sameShape(x.shape, result.shape) &&
          arePartsOf(pass.map(x), { ...pairs, first: pairs.second, second }, pass);
        return isRotation ? { ...pairs, operands: [pass.map(x), pass.map(cos), pass.map(sin)] as const } : undefined;
      });
    }),
  );
}

/** `join(first * cos - second * sin, second * cos + first * sin)` */
function matchParts(result: Value, pass: Pass): Rotation | undefined {
  const pairs = matchPairs(result);
  const [straight, across] = operandsOf("sub", pairs?.first);
  if (!pairs || !across) return undefined;
  const { isInterleaved } = pairs;
  function forBothParts(table: Value): Value {
    const half = repeatTo(pass.map(table), [...table.shape.slice(0, -1), pairs?.first.shape.at(-1) ?? 1]);
    const part = isInterleaved ? unsqueeze(half, -1) : half;
    return reshape(concat([part, part], -1), half.shape.with(-1, result.shape[result.rank - 1]));
  }
  return eitherOrder("mul", straight, (first, cos) =>
    eitherOrder("mul", across, (second, sin) => {
      const isSum = eitherOrder(
        "add",
        pairs.second,
        (a, b) => (otherOperand("mul", a, second) === cos && otherOperand("mul", b, first) === sin) || undefined,
      );
      const {
        operation,
        operands: [source],
      } = pass.map(first).node;
      if (!isSum || operation.kind !== "slice" || !size.sameShape(first.shape, pairs.first.shape)) return undefined;
      const x = slice(source, operation.starts, result.shape, operation.steps.with(-1, 1));
      return arePartsOf(x, { first, second, isInterleaved }, pass)
        ? { isInterleaved, operands: [x, forBothParts(cos), forBothParts(sin)] as const }
        : undefined;
    }),
  );
}

export function fuseRotary(result: Value, pass: Pass): Value | undefined {
  const { operands = [], isInterleaved = false } = matchWholeRows(result, pass) ?? matchParts(result, pass) ?? {};
  if (operands.length === 0) return undefined;
  const { shape } = result;
  const views = operands.map((operand) => matrixViewOf(repeatTo(operand, shape), 1, true));
  const [batch, heads, rows] = fitLoops(commonLoops(views, 1), 3, views.length) ?? [];
  if (!batch) return undefined;
  const [x, cos, sin] = views.map((_, view) => ({
    Batch: batch.strides[view],
    Head: heads.strides[view],
    Row: rows.strides[view],
  }));
  return callKernel(rotary, {
    tensors: { x: views[0].base, cos: views[1].base, sin: views[2].base },
    scalars: {
      ...{ batch: batch.size, heads: heads.size, rows: rows.size, size: shape[shape.length - 1], isInterleaved },
      ...viewScalars("x", views[0].offset, x),
      ...viewScalars("cos", views[1].offset, cos),
      ...viewScalars("sin", views[2].offset, sin),
    },
    shape,
    work: shape,
  });
}
