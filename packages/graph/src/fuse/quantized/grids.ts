// Reads the codes, scales and zero points of constant weights [depth, columns] where they lie.
import type { Grid } from "@rt/kernels/internal";
import { readerOf } from "../../dtype.ts";
import { evaluate, hasOneElement } from "../../evaluate.ts";
import type { Value } from "../../graph.ts";
import { matrixViewOf, strideOf, viewOf } from "../views.ts";

export function gridOfCodes(codes: Value): Grid<Uint8Array | Int8Array> {
  const { base, offset, axes } = matrixViewOf(codes, 2, false);
  const [depthStride, columnStride] = axes.map((axis) => strideOf(axis) as number);
  return { data: evaluate(base) as Uint8Array, offset: offset as number, depthStride, columnStride };
}

/** A scale or a zero point that is the same throughout each block of rows. */
export interface Blocked extends Omit<Grid<number[]>, "data"> {
  readonly base: Value;
  /** Infinity where all rows are one block. `depthStride` leads to the next block. */
  readonly blockSize: number;
}

export function matchBlocked(parameter: Value): Blocked | undefined {
  if (hasOneElement(parameter.shape))
    return parameter.isConstant ? { base: parameter, blockSize: Infinity, depthStride: 0, columnStride: 0 } : undefined;
  const { base, offset, axes } = viewOf(parameter);
  const [[blocks, rows, other], columnStride] = [axes[0], strideOf(axes[1])];
  if (!base.isConstant || typeof columnStride !== "number" || typeof offset !== "number") return undefined;
  if (strideOf(axes[0]) === 0) return { base, offset, blockSize: Infinity, depthStride: 0, columnStride };
  return rows?.stride === 0 && !other
    ? { base, offset, blockSize: rows.size as number, depthStride: blocks.stride as number, columnStride }
    : undefined;
}

/** Fills `[columns][blocks]`, for blocks whose size divides the parameter's own. A Uint16Array gets the bits of f16. */
export function readBlocked<Data extends Float32Array | Uint16Array>(
  parameter: Blocked,
  blockSize: number,
  blocks: number,
  data: Data,
): Grid<Data> {
  const { base, offset = 0, depthStride, columnStride } = parameter;
  const read = readerOf(data instanceof Uint16Array ? "ui16" : base.dtype, evaluate(base));
  const repeats = parameter.blockSize / blockSize;
  for (let column = 0, to = 0; to < data.length; column++) {
    for (let block = 0; block < blocks; block++)
      data[to++] = Number(read(offset + Math.floor(block / repeats) * depthStride + column * columnStride));
  }
  return { data, depthStride: 1, columnStride: blocks };
}
