// Between a matrix and the four-dimensional array of its tiles.
import { RtError } from "@rt/base";
import type { HostFunction, I64, VmObject } from "@rt/vm/kit";
import { type Axis, type ElementType, input, output, selectType, sizeOf, strideOf } from "./operands.ts";

type Strided = [buffer: VmObject | null, offset: I64, stride0: I64, stride1: I64];
type MatrixShape = [rows: I64, columns: I64];
type TiledShape = [I64, I64, I64, I64];

const TRANSPOSE_INNER = 0x100;
const TRANSPOSE_OUTER = 0x200;

/** Elements are only moved, so floats go as integers of their width. */
const TYPES: Readonly<Record<number, ElementType<Int8Array | Int16Array | Int32Array>>> = {
  1: Int32Array,
  2: Int8Array,
  3: Int32Array,
  4: Int16Array,
  5: Int16Array,
};

interface Layout {
  readonly matrix: readonly [rows: Axis, columns: Axis];
  /** In the matrix's order, whichever way they are stored. */
  readonly tiles: readonly [tileRows: Axis, tileColumns: Axis, rowsInTile: Axis, columnsInTile: Axis];
}

function layoutOf(
  matrix: Strided,
  matrixShape: MatrixShape,
  tiled: Strided,
  tiledShape: TiledShape,
  flags: number,
): Layout {
  const [rows, columns] = matrixShape.map(sizeOf);
  const sizes = tiledShape.map(sizeOf);
  const strides = [strideOf(tiled[2]), strideOf(tiled[3]), sizes[3], 1];
  const axes = sizes.map((size, index): Axis => [size, strides[index]]);
  const [tileRows, tileColumns] = flags & TRANSPOSE_OUTER ? [axes[1], axes[0]] : [axes[0], axes[1]];
  const [rowsInTile, columnsInTile] = flags & TRANSPOSE_INNER ? [axes[3], axes[2]] : [axes[2], axes[3]];
  const [coveredRows, coveredColumns] = [tileRows[0] * rowsInTile[0], tileColumns[0] * columnsInTile[0]];
  if (rows * columns > 0 && (rows > coveredRows || columns > coveredColumns)) {
    const message = `tiles that cover ${coveredRows}x${coveredColumns} elements cannot hold a ${rows}x${columns} matrix`;
    throw new RtError("INVALID_ARGUMENT", message);
  }
  return {
    matrix: [
      [rows, strideOf(matrix[2])],
      [columns, strideOf(matrix[3])],
    ],
    tiles: [tileRows, tileColumns, rowsInTile, columnsInTile],
  };
}

/** Visits each element of the tiles. `inMatrix` is undefined for padding. Both places are relative to their offsets. */
function forEachElement(layout: Layout, visit: (inTiles: number, inMatrix: number | undefined) => void): void {
  const [[rows, rowStride], [columns, columnStride]] = layout.matrix;
  const [[tileRows, tileRowStride], [tileColumns, tileColumnStride], [height, down], [width, across]] = layout.tiles;
  if (tileColumns * width === 0) return;
  for (let row = 0; row < tileRows * height; row++) {
    const rowStart = Math.floor(row / height) * tileRowStride + (row % height) * down;
    for (let tile = 0, column = 0; tile < tileColumns; tile++) {
      for (let step = 0; step < width; step++, column++) {
        const inMatrix = row < rows && column < columns ? row * rowStride + column * columnStride : undefined;
        visit(rowStart + tile * tileColumnStride + step * across, inMatrix);
      }
    }
  }
}

function pack(
  _state: unknown,
  _frame: unknown,
  ...args: [...Strided, ...Strided, ...MatrixShape, ...TiledShape, padding: I64, flags: number]
): void {
  const [matrix, tiled] = [args.slice(0, 4), args.slice(4, 8)] as Strided[];
  const padding = Number(BigInt.asIntN(32, BigInt(args[14])));
  const flags = args[15];
  const layout = layoutOf(matrix, args.slice(8, 10) as MatrixShape, tiled, args.slice(10, 14) as TiledShape, flags);
  const type = selectType(TYPES, flags);
  const source = input("the input", type, matrix[0], matrix[1], layout.matrix);
  const target = output(type, tiled[0], tiled[1], layout.tiles);
  forEachElement(layout, (inTiles, inMatrix) => {
    const value = inMatrix === undefined ? padding : source.elements[source.offset + inMatrix];
    target.elements[target.offset + inTiles] = value;
  });
}

function unpack(
  _state: unknown,
  _frame: unknown,
  ...args: [...Strided, ...Strided, ...TiledShape, ...MatrixShape, flags: number]
): void {
  const [tiled, matrix] = [args.slice(0, 4), args.slice(4, 8)] as Strided[];
  const flags = args[14];
  const layout = layoutOf(matrix, args.slice(12, 14) as MatrixShape, tiled, args.slice(8, 12) as TiledShape, flags);
  const type = selectType(TYPES, flags);
  const source = input("the input", type, tiled[0], tiled[1], layout.tiles);
  const target = output(type, matrix[0], matrix[1], layout.matrix);
  forEachElement(layout, (inTiles, inMatrix) => {
    if (inMatrix !== undefined) target.elements[target.offset + inMatrix] = source.elements[source.offset + inTiles];
  });
}

export const tilingFunctions: readonly HostFunction[] = [
  { name: "pack", signature: "rIIIrIIIIIIIIIIi_v", call: pack },
  { name: "unpack", signature: "rIIIrIIIIIIIIIi_v", call: unpack },
];
