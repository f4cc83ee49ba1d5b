import { checkSize, invalidArgument } from "@rt/base/internal";

/** Element `(k, n)` is `data[offset + k * depthStride + n * columnStride]`. A stride of 0 repeats. */
export interface Grid<Data extends ArrayLike<number>> {
  readonly data: Data;
  readonly offset?: number;
  readonly depthStride: number;
  readonly columnStride: number;
}

export function checkGrid(name: string, grid: Grid<ArrayLike<number>>, depth: number, columns: number): void {
  const { data, offset = 0, depthStride, columnStride } = grid;
  for (const [what, size] of Object.entries({ offset, depth, columns, depthStride, columnStride }))
    checkSize(what, size);
  if (depth === 0 || columns === 0) return;
  const needed = offset + (depth - 1) * depthStride + (columns - 1) * columnStride + 1;
  if (data.length < needed) throw invalidArgument(`the length of the ${name}`, `at least ${needed}`, data.length);
}
