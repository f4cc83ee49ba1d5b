// The layout of weights of 4 or 8 bits that have a scale for each block along the depth. It never changes.
import { invalidArgument } from "@rt/base/internal";
import { checkGrid, type Grid } from "./grid.ts";
import { PANEL_COLUMNS } from "./pack.ts";

/**
 * Weight `(k, n)` is `scale * (code - zero) + offset`, where the last three are those of `(floor(k / blockSize), n)`.
 * With no zeros, each is `2 ** (bits - 1)`.
 */
export interface BlockMatrix {
  readonly bits: 4 | 8;
  /** A multiple of 16, up to 256. The last block may be cut short. */
  readonly blockSize: number;
  readonly depth: number;
  readonly columns: number;
  /** One in each element. */
  readonly codes: Grid<Uint8Array | Int8Array>;
  /** The bits of f16 come in a Uint16Array. */
  readonly scales: Grid<Float32Array | Uint16Array>;
  readonly zeros?: Grid<Uint8Array | Int8Array>;
  /** Of the scales' type. */
  readonly offsets?: Grid<Float32Array | Uint16Array>;
  /** Is added to each code and zero, which must bring it between 0 and `2 ** bits - 1`. */
  readonly shift?: number;
}

/** The scalars that tell `linearBlocks` how its weights are packed. */
export interface BlockFormat {
  readonly bits: 4 | 8;
  readonly blockSize: number;
  readonly hasHalfScales: boolean;
  readonly hasZeros: boolean;
  readonly hasOffsets: boolean;
}

const LINE_BYTES = 4 * PANEL_COLUMNS;

export function blockFormatOf({ bits, blockSize, scales, zeros, offsets }: BlockMatrix): BlockFormat {
  const hasHalfScales = scales.data instanceof Uint16Array;
  return { bits, blockSize, hasHalfScales, hasZeros: zeros !== undefined, hasOffsets: offsets !== undefined };
}

function layoutOf({ bits, blockSize, hasHalfScales, hasZeros, hasOffsets }: BlockFormat, depth: number) {
  if (bits !== 4 && bits !== 8) throw invalidArgument("bits", "4 or 8", bits);
  if (!(blockSize > 0 && blockSize <= 256 && blockSize % 16 === 0))
    throw invalidArgument("blockSize", "a multiple of 16, up to 256", blockSize);
  const blocks = Math.ceil(depth / blockSize);
  const scaleBytes = PANEL_COLUMNS * (hasHalfScales ? 2 : 4);
  const headBytes = scaleBytes * (hasOffsets ? 2 : 1) + (hasZeros ? PANEL_COLUMNS : 0);
  const headsAt = (blocks * blockSize * PANEL_COLUMNS * bits) / 8;
  const panelBytes = headsAt + Math.ceil((blocks * headBytes) / LINE_BYTES) * LINE_BYTES;
  return { blocks, scaleBytes, headBytes, headsAt, panelBytes };
}

/** How many bytes `packBlocks` gives. */
export function packedBlocksLength(format: BlockFormat, depth: number, columns: number): number {
  return Math.ceil(columns / PANEL_COLUMNS) * layoutOf(format, depth).panelBytes;
}

/** Writes one column, whose first word is `to`. Returns all the bits that its codes have. */
function packCodes(
  { bits, depth, codes, shift = 0 }: BlockMatrix,
  column: number,
  words: Int32Array,
  to: number,
): number {
  const { data, depthStride: step } = codes;
  let from = (codes.offset ?? 0) + column * codes.columnStride;
  let [k, seen] = [0, 0];
  for (; k + 4 <= depth; k += 4, from += 4 * step) {
    const a = data[from] + shift;
    const b = data[from + step] + shift;
    const c = data[from + 2 * step] + shift;
    const d = data[from + 3 * step] + shift;
    seen |= a | b | c | d;
    const quad = a | (b << 8) | (c << 16) | (d << 24);
    if (bits === 8) words[to + 4 * k] = quad;
    else words[to + 2 * (k & ~7)] |= quad << (k & 4);
  }
  for (; k < depth; k++, from += step) {
    seen |= data[from] + shift;
    const quad = (data[from] + shift) << (8 * (k & 3));
    if (bits === 8) words[to + 4 * (k & ~3)] |= quad;
    else words[to + 2 * (k & ~7)] |= quad << (k & 4);
  }
  return seen;
}

/**
 * Each panel has its codes, in lines of `[16][4]` bytes. Byte j of a column holds its code `4 * line + j`, or with 4 bits
 * `8 * line + j` in the low half and the code 4 further on in the high half. Then come 16 scales, 16 offsets and 16 zeros
 * for each block, and zeros up to a multiple of 64 bytes. So matrices whose columns are cut at multiples of 16 give
 * pieces that, one after another, are the whole matrix's packing.
 */
export function packBlocks(matrix: BlockMatrix): Uint8Array {
  const { bits, depth, columns, codes, scales, zeros, offsets, shift = 0 } = matrix;
  const format = blockFormatOf(matrix);
  const { blocks, scaleBytes, headBytes, headsAt, panelBytes } = layoutOf(format, depth);
  checkGrid("codes", codes, depth, columns);
  for (const [name, grid] of Object.entries({ scales, zeros, offsets }))
    if (grid) checkGrid(name, grid, blocks, columns);
  if (offsets && offsets.data.BYTES_PER_ELEMENT !== scales.data.BYTES_PER_ELEMENT)
    throw invalidArgument("the offsets", "of the scales' type", offsets.data);

  const bytes = new Uint8Array(packedBlocksLength(format, depth, columns));
  const words = new Int32Array(bytes.buffer);
  const floats = format.hasHalfScales ? new Uint16Array(bytes.buffer) : new Float32Array(bytes.buffer);
  let seen = 0;
  for (let column = 0; column < columns; column++) {
    const [panel, lane] = [Math.floor(column / PANEL_COLUMNS) * panelBytes, column % PANEL_COLUMNS];
    seen |= packCodes(matrix, column, words, panel / 4 + lane);
    const at = ({ data, offset = 0, depthStride, columnStride }: Grid<ArrayLike<number>>, block: number): number =>
      data[offset + block * depthStride + column * columnStride];
    for (let block = 0, head = panel + headsAt; block < blocks; block++, head += headBytes) {
      floats[head / floats.BYTES_PER_ELEMENT + lane] = at(scales, block);
      if (offsets) floats[(head + scaleBytes) / floats.BYTES_PER_ELEMENT + lane] = at(offsets, block);
      if (zeros) seen |= bytes[head + headBytes - PANEL_COLUMNS + lane] = at(zeros, block) + shift;
    }
  }
  if (seen >> bits !== 0) throw invalidArgument("the codes and zeros", `of ${bits} bits`, "others");
  return bytes;
}
