// The matrix product over tiled operands: result[m, n, i, j] is the sum of left[m, k, i, l] * right[n, k, j, l].
import { RtError } from "@rt/base";
import type { HostFunction, I64, VmObject } from "@rt/vm/kit";
import { type Axis, type ElementType, input, output, selectType, sizeOf, strideOf } from "./operands.ts";

type Numbers = Int8Array | Int16Array | Int32Array | Float32Array;
type Panels = [buffer: VmObject | null, offset: I64, stride: I64];
type Sizes = [m: I64, n: I64, k: I64, tileM: number, tileN: number, tileK: number];

const ACCUMULATE = 0x100;

const TYPES: Readonly<Record<number, readonly ElementType<Numbers>[]>> = {
  1: [Float32Array, Float32Array, Float32Array],
  2: [Int8Array, Int8Array, Int32Array],
  7: [Int16Array, Int16Array, Int32Array],
  9: [Int16Array, Int8Array, Int32Array],
};

function mmt4d(_state: unknown, _frame: unknown, ...args: [...Panels, ...Panels, ...Panels, ...Sizes, number]): void {
  const [leftBuffer, leftOffset, , rightBuffer, rightOffset, , resultBuffer, resultOffset] = args;
  const [leftStride, rightStride, resultStride] = [args[2], args[5], args[8]].map(strideOf);
  const [m, n, k, tileM, tileN, tileK] = (args.slice(9, 15) as Sizes).map(sizeOf);
  const flags = args[15];
  const [leftType, rightType, resultType] = selectType(TYPES, flags);
  const panels = (count: number, stride: number, length: number): Axis[] => [
    [count, stride],
    [length, 1],
  ];
  const left = input("the left side", leftType, leftBuffer, leftOffset, panels(m, leftStride, k * tileM * tileK));
  const right = input("the right side", rightType, rightBuffer, rightOffset, panels(n, rightStride, k * tileN * tileK));
  const result = output(resultType, resultBuffer, resultOffset, panels(m, resultStride, n * tileM * tileN));
  if (n * tileM * tileN === 0) return;
  const wraps = resultType === Int32Array;

  /** One row of the left side times one row of the right side, each of which runs through `k` tiles. */
  const dot = (sum: number, leftAt: number, rightAt: number): number => {
    for (let tile = 0; tile < k; tile++, leftAt += tileM * tileK, rightAt += tileN * tileK) {
      for (let l = 0; l < tileK; l++) sum += left.elements[leftAt + l] * right.elements[rightAt + l];
      if (wraps) sum |= 0;
    }
    return sum;
  };

  for (let row = 0; row < m; row++) {
    let at = result.offset + row * resultStride;
    for (let column = 0; column < n; column++) {
      for (let i = 0; i < tileM; i++) {
        const leftAt = left.offset + row * leftStride + i * tileK;
        for (let j = 0; j < tileN; j++, at++) {
          const rightAt = right.offset + column * rightStride + j * tileK;
          result.elements[at] = dot(flags & ACCUMULATE ? result.elements[at] : 0, leftAt, rightAt);
        }
      }
    }
  }
}

const [TILE_M, TILE_N, TILE_K] = [8, 8, 4];
const TILE_BY_ROLE: Readonly<Record<number, readonly number[]>> = {
  1: [TILE_M, TILE_K],
  2: [TILE_N, TILE_K],
  3: [TILE_M, TILE_N],
};

/** The same for every shape and element type, so the three operands of a product always agree. */
function queryTileSizes(_state: unknown, _frame: unknown, _rows: I64, _columns: I64, flags: number): number[] {
  const tile = TILE_BY_ROLE[flags & 0xff];
  if (!tile) throw new RtError("INVALID_ARGUMENT", `expected an operand's role from 1 to 3, but got ${flags & 0xff}`);
  return [...tile];
}

export const productFunctions: readonly HostFunction[] = [
  { name: "mmt4d", signature: "rIIrIIrIIIIIiiii_v", call: mmt4d },
  { name: "query_tile_sizes.2d", signature: "IIi_II", call: queryTileSizes },
];
