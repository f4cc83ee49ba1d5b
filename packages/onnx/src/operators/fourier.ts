// Fourier transforms along the last axis, as matrix products.
import * as ops from "@rt/graph/internal";
import { size, type Size, type Value } from "@rt/graph/internal";
import { swapLastAxes, resizedAxis } from "./operands.ts";

export type Complex = readonly [real: Value, imaginary: Value];

/** Up to this length, one product with the whole matrix is quicker than taking it apart. */
const MAX_DIRECT_LENGTH = 1024;

export const onParts = (z: Complex, apply: (part: Value) => Value): Complex => [apply(z[0]), apply(z[1])];
export const conjugate = ([real, imaginary]: Complex): Complex => [real, ops.neg(imaginary)];

function times([a, b]: Complex, [c, d]: Complex, multiply: (x: Value, y: Value) => Value = ops.mul): Complex {
  return [ops.sub(multiply(a, c), multiply(b, d)), ops.add(multiply(a, d), multiply(b, c))];
}

/** exp(-2 pi i * steps / period). The integers are reduced first, so that no angle is large. */
function rotation(steps: Value, period: Size, dtype: ops.DType): Complex {
  const angle = ops.mul(ops.div(ops.cast(ops.rem(steps, period), dtype), period), -2 * Math.PI);
  return [ops.math("cos", angle), ops.math("sin", angle)];
}

/** The first columns of the transform's matrix. It is exact at quarter turns, so that what is real stays real. */
function constantMatrix({ graph, dtype }: Value, length: number, columns: number): Complex {
  const cosine = (quarters: number): number =>
    quarters % length === 0 ? [1, 0, -1, 0][(quarters / length) % 4] : Math.cos((quarters * Math.PI) / (2 * length));
  const part = (shift: number): Value =>
    ops.lazyConstant(graph, dtype, [length, columns], () => {
      const stepsAt = (index: number): number => (Math.floor(index / columns) * (index % columns)) % length;
      return ops.elementsOf(
        dtype,
        Array.from({ length: length * columns }, (_, index) => cosine(4 * stepsAt(index) + shift)),
      );
    });
  return [part(0), part(length)];
}

/** Of a length side * side, as short transforms down the columns of a square and then along its rows. */
function squareTransform(z: Complex, side: Size): Complex {
  const { graph, dtype, shape } = z[0];
  const steps = ops.mul(ops.iota(graph, side, 0, 2), ops.iota(graph, side, 1, 2));
  const matrix = rotation(steps, side, dtype);
  const columns = onParts(z, (part) => swapLastAxes(ops.reshape(part, [...shape.slice(0, -1), side, side])));
  const twiddled = times(times(columns, matrix, ops.matmul), rotation(steps, size.mul(side, side), dtype));
  return onParts(times(onParts(twiddled, swapLastAxes), matrix, ops.matmul), (part) =>
    ops.reshape(swapLastAxes(part), shape),
  );
}

/** Bluestein's: a transform of any length is a convolution, which transforms of a longer, square length compute. */
function chirpTransform(z: Complex, count: Size): Complex {
  const { graph, dtype, shape, rank } = z[0];
  const length = shape[rank - 1];
  // A power of two whose square holds twice the length. As a sum of 20 terms, it would take the compiler minutes to bound.
  const side = ops
    .axesOf(20)
    .reduce<Size>((least, bit) => size.max(least, size.mul(size.less(4 ** bit, size.mul(length, 2)), 2 << bit)), 1);
  const padded = size.mul(side, side);
  const chirpAt = (places: Value): Complex => rotation(ops.mul(places, places), size.mul(length, 2), dtype);
  const places = ops.iota(graph, padded);
  const kernel = squareTransform(conjugate(chirpAt(ops.min(places, ops.sub(padded, places)))), side);
  const signal = onParts(times(z, chirpAt(ops.iota(graph, length))), (part) => resizedAxis(part, rank - 1, padded));
  const convolved = conjugate(squareTransform(conjugate(times(squareTransform(signal, side), kernel)), side));
  return times(
    onParts(convolved, (part) => ops.div(ops.sliceAxis(part, -1, 0, count), padded)),
    chirpAt(ops.iota(graph, count)),
  );
}

/** The first `count` frequencies of each row. */
export function fourierTransform(real: Value, imaginary: Value | undefined, count: Size): Complex {
  const length = real.shape[real.rank - 1];
  if (typeof length !== "number" || typeof count !== "number" || length > MAX_DIRECT_LENGTH) {
    return chirpTransform([real, imaginary ?? ops.full(real.graph, real.dtype, real.shape, 0)], count);
  }
  const matrix = constantMatrix(real, length, count);
  return imaginary ? times([real, imaginary], matrix, ops.matmul) : onParts(matrix, (part) => ops.matmul(real, part));
}
