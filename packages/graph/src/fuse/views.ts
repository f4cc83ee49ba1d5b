// Slices, transposes, reshapes and broadcasts as strides into the tensor behind them, which a kernel reads in place.
import type { Value } from "../graph.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { matchScaled } from "./match.ts";

export interface Stride {
  readonly size: Size;
  readonly stride: Size;
}

/** The value is `scale` times the elements of `base` that these strides reach. */
export interface View {
  readonly base: Value;
  readonly offset: Size;
  /** An axis that a reshape made of several has a stride for each, outermost first. One of size 1 has none. */
  readonly axes: readonly (readonly Stride[])[];
  readonly scale: number;
}

/** A longer chain of moves is computed up to here. */
const MAX_DEPTH = 16;

const oneStride = (length: Size, stride: Size): Stride[] => (length === 1 ? [] : [{ size: length, stride }]);

export function denseView(base: Value): View {
  const { shape } = base;
  return {
    base,
    offset: 0,
    scale: 1,
    axes: shape.map((each, axis) => oneStride(each, size.product(shape.slice(axis + 1)))),
  };
}

const continues = (outer: Size, inner: Stride): boolean => size.same(outer, size.mul(inner.size, inner.stride));

function merged(strides: readonly Stride[]): Stride[] {
  const result: Stride[] = [];
  for (const inner of strides) {
    const outer = result.at(-1);
    if (outer && continues(outer.stride, inner))
      result[result.length - 1] = { ...inner, size: size.mul(outer.size, inner.size) };
    else result.push(inner);
  }
  return result;
}

/** The one stride that steps through some axes, where there is one. */
export function strideOf(...axes: (readonly Stride[])[]): Size | undefined {
  const [only, other] = merged(axes.flat());
  return other ? undefined : (only?.stride ?? 0);
}

export const isContiguous = (axis: readonly Stride[]): boolean => axis.length === 0 || strideOf(axis) === 1;

/** Takes `length` off the inner end of `strides`, or fails where its last size is no multiple of that. */
function takeInner(strides: Stride[], length: Size): Stride | undefined {
  const last = strides.pop();
  const rest = last && size.exactQuotient(last.size, length);
  if (!last || rest === undefined) return undefined;
  strides.push(...oneStride(rest, size.mul(last.stride, length)));
  return { size: length, stride: last.stride };
}

function regroup(axes: View["axes"], shape: readonly Size[]): Stride[][] | undefined {
  const left = merged(axes.flat());
  const result = shape.map((): Stride[] => []);
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    for (let wanted = shape[axis]; wanted !== 1;) {
      const rest = size.exactQuotient(wanted, left.at(-1)?.size ?? 0);
      const taken = rest === undefined ? takeInner(left, wanted) : left.pop();
      if (!taken) return undefined;
      result[axis].unshift(taken);
      wanted = rest ?? 1;
    }
  }
  return left.length === 0 ? result : undefined;
}

function throughMove(value: Value, sourceView: () => View): View | undefined {
  const { operation, operands } = value.node;
  if (!["transpose", "reshape", "broadcast", "slice"].includes(operation.kind)) return undefined;
  const [view, from, to] = [sourceView(), operands[0].shape, value.shape];
  if (operation.kind === "transpose") return { ...view, axes: operation.permutation.map((axis) => view.axes[axis]) };
  if (operation.kind === "reshape") {
    const axes = regroup(view.axes, to);
    return axes && { ...view, axes };
  }
  let { offset } = view;
  const axes = view.axes.map((own, axis) => {
    const [start, step] = operation.kind === "slice" ? [operation.starts[axis], operation.steps[axis]] : [0, 1];
    if (size.same(from[axis], to[axis]) && step === 1) return own;
    const stride = strideOf(own);
    if (stride === undefined || size.lowerBound(step) < 1) return undefined;
    offset = size.add(offset, size.mul(start, stride));
    return oneStride(
      to[axis],
      operation.kind === "slice" ? size.mul(stride, step) : size.select(size.equal(from[axis], 1), 0, stride),
    );
  });
  return axes.every((axis) => axis !== undefined) ? { ...view, offset, axes } : undefined;
}

/** With `takesScale`, it also looks through products with a constant. */
export function viewOf(value: Value, takesScale: boolean = false, depth: number = 0): View {
  if (depth === MAX_DEPTH || value.shape.includes(0)) return denseView(value);
  const scaled = takesScale ? matchScaled(value) : undefined;
  if (!scaled)
    return throughMove(value, () => viewOf(value.node.operands[0], takesScale, depth + 1)) ?? denseView(value);
  const view = viewOf(scaled.source, takesScale, depth + 1);
  return { ...view, scale: view.scale * scaled.factor };
}

/** A view whose last `count` axes have one stride each. With `contiguous`, that of the last is 1. */
export function matrixViewOf(value: Value, count: number, contiguous: boolean, takesScale: boolean = false): View {
  const view = viewOf(value, takesScale);
  const fits = view.axes.slice(-count).every((axis) => strideOf(axis) !== undefined);
  return fits && (!contiguous || isContiguous(view.axes[value.rank - 1])) ? view : denseView(value);
}

/** One loop over several views: its length, and its stride in each. */
export interface Loop {
  readonly size: Size;
  readonly strides: readonly Size[];
}

/** The loops that step through the axes of several views together, but for the last `count` of each. */
export function commonLoops(views: readonly View[], count: number): Loop[] | undefined {
  const lists = views.map(({ axes }) => axes.slice(0, axes.length - count).flat());
  const loops: Loop[] = [];
  while (lists.some(({ length }) => length > 0)) {
    const lasts = lists.map((list) => list.at(-1)?.size ?? 1);
    const length = lasts.find(
      (each) => each !== 1 && lasts.every((other) => size.exactQuotient(other, each) !== undefined),
    );
    if (length === undefined) return undefined;
    loops.unshift({ size: length, strides: lists.map((list) => (takeInner(list, length) as Stride).stride) });
  }
  return loops;
}

export const noLoop = (views: number): Loop => ({ size: 1, strides: Array<Size>(views).fill(0) });

/** Whether `outer` steps on from the end of `inner`, in the view with that index. */
export const followsOn = (outer: Loop, inner: Loop, view: number): boolean =>
  continues(outer.strides[view], { size: inner.size, stride: inner.strides[view] });

/** Exactly `count` loops, by joining neighbours or by adding loops of length 1 in front. */
export function fitLoops(given: readonly Loop[] | undefined, count: number, views: number): Loop[] | undefined {
  if (!given) return undefined;
  const loops = [...given];
  while (loops.length > count) {
    const at = loops.findIndex(
      (outer, index) =>
        index + 1 < loops.length && outer.strides.every((_, view) => followsOn(outer, loops[index + 1], view)),
    );
    if (at < 0) return undefined;
    loops.splice(at, 2, { size: size.mul(loops[at].size, loops[at + 1].size), strides: loops[at + 1].strides });
  }
  return [...Array<Loop>(count - loops.length).fill(noLoop(views)), ...loops];
}
