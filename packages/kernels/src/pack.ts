// The layout of a matrix of weights. It is the same for every processor, and never changes.
import { checkSize, invalidArgument } from "@rt/base/internal";
import { checkGrid } from "./grid.ts";

/** A matrix is cut into panels of this many columns, each stored whole, row by row. Zeros fill the last one. */
export const PANEL_COLUMNS = 16;

/** `bf16Pairs` fills the depth with zeros up to a multiple of this, which is what one AMX instruction takes. */
const PAIRS_DEPTH = 32;

export type WeightType = "f32" | "f16" | "bf16";

/**
 * A weight type keeps the weights as they are, in `[panel][depth][16]`. `bf16Pairs` serves products in bf16 precision: it
 * rounds weights of any type, and stores them in `[panel][depth / 2][16][2]`.
 */
export type WeightFormat = WeightType | "bf16Pairs";

/** Element `(k, n)` is `data[offset + k * depthStride + n * columnStride]`. */
export interface Matrix {
  readonly type: WeightType;
  /** The bits of f16 and bf16 come in a Uint16Array. */
  readonly data: Float32Array | Uint16Array;
  readonly offset?: number;
  readonly depth: number;
  readonly columns: number;
  readonly depthStride: number;
  readonly columnStride: number;
}

type Bits = Int32Array | Uint16Array;

const roundUp = (value: number, step: number): number => Math.ceil(value / step) * step;

/** How many elements `packMatrix` gives. */
export function packedMatrixLength(format: WeightFormat, depth: number, columns: number): number {
  return roundUp(columns, PANEL_COLUMNS) * roundUp(depth, format === "bf16Pairs" ? PAIRS_DEPTH : 1);
}

// Floats move as integers, because JavaScript may change the bits of a NaN.
function bitsOf(data: Float32Array | Uint16Array): Bits {
  return data instanceof Float32Array ? new Int32Array(data.buffer, data.byteOffset, data.length) : data;
}

function roundToBf16(bits: number): number {
  const isNan = (bits & 0x7fffffff) > 0x7f800000;
  return isNan ? (bits >>> 16) | 0x40 : (bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16;
}

let f16ToBf16: Uint16Array | undefined;

function tabulateF16ToBf16(): Uint16Array {
  const values = Float32Array.from({ length: 1 << 16 }, (_, bits) => {
    const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
    if (exponent === 31) return fraction ? NaN : sign * Infinity;
    return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
  });
  return Uint16Array.from(bitsOf(values), roundToBf16);
}

/** Packs `count` columns of the rows from `k` up to `end`. `from` is the first column, and `to` the start of the panel. */
type BlockPacker = (from: number, to: number, count: number, k: number, end: number) => void;

function copier({ data, depthStride, columnStride }: Matrix, target: Bits): BlockPacker {
  const source = bitsOf(data);
  return (from, to, count, k, end) => {
    for (; k < end; k++) {
      const row = to + k * PANEL_COLUMNS;
      for (let n = 0, at = from + k * depthStride; n < count; n++, at += columnStride) target[row + n] = source[at];
    }
  };
}

function pairer({ type, data, depthStride, columnStride }: Matrix, target: Bits): BlockPacker {
  const source = bitsOf(data);
  const table = type === "f16" ? (f16ToBf16 ??= tabulateF16ToBf16()) : undefined;
  const isWide = type === "f32";
  return (from, to, count, k, end) => {
    for (; k < end; k++) {
      const row = to + (k - (k & 1)) * PANEL_COLUMNS + (k & 1);
      for (let n = 0, at = from + k * depthStride; n < count; n++, at += columnStride) {
        target[row + 2 * n] = isWide ? roundToBf16(source[at]) : table ? table[source[at]] : source[at];
      }
    }
  };
}

function checkMatrix(matrix: Matrix, format: WeightFormat): void {
  const { type, data, depth, columns } = matrix;
  if (format !== type && format !== "bf16Pairs") throw invalidArgument("the format", `${type} or bf16Pairs`, format);
  const Elements = type === "f32" ? Float32Array : Uint16Array;
  if (!(data instanceof Elements)) throw invalidArgument(`the data of ${type} weights`, `a ${Elements.name}`, data);
  checkGrid("matrix's data", matrix, depth, columns);
}

/**
 * Packs the columns from `first` up to `end`, as f32 for the format `f32` and as bits otherwise. Ranges that meet at
 * multiples of `PANEL_COLUMNS` give pieces that, one after another, are the whole matrix's packing.
 */
export function packMatrix(
  matrix: Matrix,
  format: WeightFormat,
  first: number = 0,
  end: number = matrix.columns,
): Float32Array | Uint16Array {
  checkMatrix(matrix, format);
  if (checkSize("the first column", first) > checkSize("the end of the columns", end) || end > matrix.columns) {
    throw invalidArgument("the end of the columns", `from ${first} to ${matrix.columns}`, end);
  }
  if (first % PANEL_COLUMNS !== 0) throw invalidArgument("the first column", `a multiple of ${PANEL_COLUMNS}`, first);
  const { offset = 0, depth, columnStride } = matrix;
  const packed = new (format === "f32" ? Float32Array : Uint16Array)(packedMatrixLength(format, depth, end - first));
  const packBlock = (format === "bf16Pairs" ? pairer : copier)(matrix, bitsOf(packed));
  const panelLength = packedMatrixLength(format, depth, PANEL_COLUMNS);
  // A few rows at a time where rows are contiguous, so that the source is read in order.
  const blockRows = columnStride === 1 ? 32 : depth;
  for (let k = 0; k < depth; k += blockRows) {
    for (let n = first, to = 0; n < end; n += PANEL_COLUMNS, to += panelLength) {
      packBlock(offset + n * columnStride, to, Math.min(PANEL_COLUMNS, end - n), k, Math.min(k + blockRows, depth));
    }
  }
  return packed;
}
