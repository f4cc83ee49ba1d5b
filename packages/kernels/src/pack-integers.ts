// The layout of weights of 8 bits that have a scale and a zero point for each column. It never changes.
import { invalidArgument } from "@rt/base/internal";
import { checkGrid, type Grid } from "./grid.ts";
import { PANEL_COLUMNS } from "./pack.ts";

/** Weight `(k, n)` is `scales[n] * (code - zeros[n])`. The zeros have the range of the codes' type. */
export interface IntegerMatrix {
  readonly depth: number;
  readonly columns: number;
  readonly codes: Grid<Uint8Array | Int8Array>;
  readonly scales: ArrayLike<number>;
  readonly zeros: ArrayLike<number>;
}

/** What one AMX instruction takes. */
const DEPTH_STEP = 64;
const HEAD_BYTES = 3 * 4 * PANEL_COLUMNS;

/** How many bytes `packIntegers` gives. */
export function packedIntegersLength(depth: number, columns: number): number {
  return Math.ceil(columns / PANEL_COLUMNS) * (HEAD_BYTES + Math.ceil(depth / DEPTH_STEP) * DEPTH_STEP * PANEL_COLUMNS);
}

/** The scalar `hasZeros`, for codes that are signed or not. */
export const hasIntegerZeros = (zeros: readonly number[], isSigned: boolean): boolean =>
  zeros.some((zero) => zero !== (isSigned ? 0 : 128));

/**
 * Unsigned codes and their zeros lose 128. Each panel has 16 scales in f32, 16 zeros and 16 sums of `code - zero` in i32,
 * and then its codes as `[depth / 4][16][4]`, with zeros up to a depth that is a multiple of 64.
 */
export function packIntegers({ depth, columns, codes, scales, zeros }: IntegerMatrix): Int8Array {
  checkGrid("codes", codes, depth, columns);
  for (const [name, { length }] of Object.entries({ scales, zeros })) {
    if (length !== columns) throw invalidArgument(`the number of ${name}`, `${columns}`, length);
  }
  const { data, offset = 0, depthStride, columnStride } = codes;
  const shift = data instanceof Int8Array ? 0 : 128;
  const bytes = new Int8Array(packedIntegersLength(depth, columns));
  const [words, floats] = [new Int32Array(bytes.buffer), new Float32Array(bytes.buffer)];
  const panelBytes = packedIntegersLength(depth, 1);
  for (let column = 0; column < columns; column++) {
    const head = (Math.floor(column / PANEL_COLUMNS) * panelBytes) / 4 + (column % PANEL_COLUMNS);
    const first = 4 * head + HEAD_BYTES;
    let sum = 0;
    for (let k = 0, from = offset + column * columnStride; k < depth; k++, from += depthStride) {
      bytes[first + (k & ~3) * PANEL_COLUMNS + (k & 3)] = data[from] - shift;
      sum += data[from];
    }
    floats[head] = scales[column];
    words[head + PANEL_COLUMNS] = zeros[column] - shift;
    words[head + 2 * PANEL_COLUMNS] = sum - depth * zeros[column];
  }
  return bytes;
}
