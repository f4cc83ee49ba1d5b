// Convolutions and pooling, with the channels last.
import type { Value } from "../graph.ts";
import type { OperationOf, Window } from "../operations.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { checkedSize, checkEqual, invalid } from "./checks.ts";
import { cast, widen } from "./elementwise.ts";
import { emit } from "./emit.ts";
import { checkSameType } from "./layout.ts";

/** How far a window reaches, with its dilation. */
export const extentOf = (length: Size, dilation: number): Size => size.add(size.mul(size.sub(length, 1), dilation), 1);

function checkWindow(x: Value, sizes: readonly Size[], window: Window): void {
  for (const [name, list] of Object.entries({ window: sizes, ...window })) {
    if (list.length !== x.rank - 2 || x.rank < 3)
      throw invalid(`a tensor of rank ${x.rank} does not fit a window with ${list.length} ${name}`);
  }
  if ([...sizes, ...window.strides, ...window.dilations].some((each) => size.upperBound(each) < 1)) {
    throw invalid("a window's sizes, strides and dilations must be at least 1");
  }
}

/** How many places a window has along each axis of space. With `mayOverhang`, a last one may reach past the padding. */
export function placesOf(x: Value, sizes: readonly Size[], window: Window, mayOverhang: boolean): Size[] {
  checkWindow(x, sizes, window);
  return sizes.map((length, axis) => {
    const stride = window.strides[axis];
    const upToPadding = size.add(x.shape[axis + 1], window.padsBefore[axis]);
    const room = size.sub(size.add(upToPadding, window.padsAfter[axis]), extentOf(length, window.dilations[axis]));
    const whole = size.add(size.div(room, stride), 1);
    const places = mayOverhang
      ? size.min(size.add(size.ceilDiv(room, stride), 1), size.ceilDiv(upToPadding, stride))
      : whole;
    return checkedSize(x.graph, places, `the result's size in dimension ${axis + 2}`);
  });
}

function checkGroups(count: Size, groups: number): void {
  if (!(groups >= 1) || size.exactQuotient(count, groups) === undefined) {
    throw invalid(`${size.describe(count)} channels cannot be divided into ${groups} groups`);
  }
}

/** Of x [batch, ...space, channels] and weights [...window, channels / groups, filters]. */
export function conv(x: Value, weights: Value, window: Window, groups: number): Value {
  checkSameType([x, weights]);
  const places = placesOf(x, weights.shape.slice(0, -2), window, false);
  const [channels, filters] = weights.shape.slice(-2);
  checkGroups(filters, groups);
  checkEqual(x.graph, x.shape[x.rank - 1], size.mul(channels, groups), "the channels of the input and of the weights");
  const operands = [widen(x), widen(weights)];
  const type = { dtype: operands[0].dtype, shape: [x.shape[0], ...places, filters] };
  return cast(emit(x.graph, { kind: "conv", window, groups }, operands, type), x.dtype);
}

/** Of x [batch, ...space, channels] and weights [...window, channels, filters / groups]. Pads cut the result, or extend it. */
export function convTranspose(x: Value, weights: Value, window: Window, groups: number): Value {
  checkSameType([x, weights]);
  const sizes = weights.shape.slice(0, -2);
  checkWindow(x, sizes, window);
  const [channels, filters] = weights.shape.slice(-2);
  checkGroups(channels, groups);
  checkEqual(x.graph, x.shape[x.rank - 1], channels, "the channels of the input and of the weights");
  const space = sizes.map((length, axis) => {
    const whole = size.add(
      size.mul(size.sub(x.shape[axis + 1], 1), window.strides[axis]),
      extentOf(length, window.dilations[axis]),
    );
    const pads = size.add(window.padsBefore[axis], window.padsAfter[axis]);
    return checkedSize(x.graph, size.sub(whole, pads), `the result's size in dimension ${axis + 2}`);
  });
  const operands = [widen(x), widen(weights)];
  const type = { dtype: operands[0].dtype, shape: [x.shape[0], ...space, size.mul(filters, groups)] };
  return cast(emit(x.graph, { kind: "convTranspose", window, groups }, operands, type), x.dtype);
}

export interface PoolOptions extends Omit<OperationOf<"pool">, "kind"> {
  /** Whether a last window may reach past the padding. */
  readonly mayOverhang: boolean;
}

/** Of x [batch, ...space, channels]. */
export function pool(x: Value, { mayOverhang, ...options }: PoolOptions): Value {
  const places = placesOf(x, options.sizes, options.window, mayOverhang);
  const wide = widen(x);
  const type = { dtype: wide.dtype, shape: [x.shape[0], ...places, x.shape[x.rank - 1]] };
  return cast(emit(x.graph, { kind: "pool", ...options }, [wide], type), x.dtype);
}
