// Walks over row-major arrays, for folding.

/** Where the elements of a tensor lie in an array. */
export interface Layout {
  readonly offset: number;
  readonly strides: readonly number[];
}

export const countOf = (shape: readonly number[]): number =>
  shape.reduce((count, size) => (size && count ? count * size : 0), 1);

export function denseLayout(shape: readonly number[]): Layout {
  return { offset: 0, strides: shape.map((_, axis) => countOf(shape.slice(axis + 1))) };
}

/** The layout of a dense tensor within a broadcast to `rank` axes. */
export function broadcastLayout(shape: readonly number[], rank: number): Layout {
  const strides = denseLayout(shape).strides.map((stride, axis) => (shape[axis] === 1 ? 0 : stride));
  return { offset: 0, strides: [...Array<number>(rank - shape.length).fill(0), ...strides] };
}

export function sliceLayout(shape: readonly number[], starts: readonly number[], steps: readonly number[]): Layout {
  const { strides } = denseLayout(shape);
  return {
    offset: starts.reduce((offset, start, axis) => offset + start * strides[axis], 0),
    strides: strides.map((stride, axis) => stride * steps[axis]),
  };
}

/** Calls `visit` for each run of elements, with its length, and with its start and stride in each layout. */
export function forEachRun(
  shape: readonly number[],
  layouts: readonly Layout[],
  visit: (length: number, starts: readonly number[], strides: readonly number[]) => void,
): void {
  if (shape.includes(0)) return;
  const axes = [...shape.keys()].filter((axis) => shape[axis] > 1);
  const inner = axes.pop();
  const strides = layouts.map((layout) => (inner === undefined ? 0 : layout.strides[inner]));
  let length = inner === undefined ? 1 : shape[inner];
  const continuesRun = (axis: number): boolean =>
    layouts.every((layout, index) => layout.strides[axis] === strides[index] * length);
  while (axes.length > 0 && continuesRun(axes[axes.length - 1])) length *= shape[axes.pop() as number];

  const starts = layouts.map(({ offset }) => offset);
  const walk = (depth: number): void => {
    if (depth === axes.length) return visit(length, starts, strides);
    const axis = axes[depth];
    for (let step = 0; step < shape[axis]; step++) {
      walk(depth + 1);
      for (let index = 0; index < starts.length; index++) starts[index] += layouts[index].strides[axis];
    }
    for (let index = 0; index < starts.length; index++) starts[index] -= layouts[index].strides[axis] * shape[axis];
  };
  walk(0);
}

/** A typed array, or an array of sizes. */
export interface Store {
  [index: number]: unknown;
  readonly length: number;
}

export function copyStrided(shape: readonly number[], target: Store, to: Layout, source: Store, from: Layout): void {
  forEachRun(shape, [to, from], (length, starts, strides) => {
    let [write, read] = starts;
    if (length > 32 && strides[0] === 1 && strides[1] === 1 && ArrayBuffer.isView(source)) {
      (target as Uint8Array).set((source as unknown as Uint8Array).subarray(read, read + length), write);
      return;
    }
    for (let left = length; left > 0; left--, write += strides[0], read += strides[1]) target[write] = source[read];
  });
}
