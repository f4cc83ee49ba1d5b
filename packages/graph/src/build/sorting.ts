// Finding the places of elements: in order, or where a condition holds.
import { isFloat } from "../dtype.ts";
import { numbersOf } from "../evaluate.ts";
import type { Value } from "../graph.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { loop } from "./control.ts";
import { add, cast, equal, isNaN, less, min, mul, or, select, shiftLeft, sub, xor } from "./elementwise.ts";
import { constant } from "./emit.ts";
import { gather, scatterRows, take } from "./indexing.ts";
import { axesOf, repeatTo, reshape, sliceAxis } from "./layout.ts";
import { reduce, scan } from "./reductions.ts";
import { full, iota, scalar, sizeOf } from "./sources.ts";

/** To find a few extremes of a long row, only the chunks of this length that have the most extreme ones are sorted. */
const CHUNK = 32;

/** Of x [rows, n] and valid indices [rows, ...]. */
const takeInRows = (x: Value, indices: Value): Value => gather(x, [0, indices], indices.shape);

/** The number of bits that indices below `length` have. */
export function bitsFor(length: Size): Size {
  return size.sum(axesOf(40).map((bit) => size.less(2 ** bit, length)));
}

/**
 * Orders each row of `indices` by the keys that they name, and equal keys by index. Indices past the keys come last.
 * This is a bitonic network whose comparators all point one way, so that it needs no padding to a power of two.
 */
function sortIndices(keys: Value, indices: Value, descends: boolean): Value {
  const { graph } = keys;
  const [count, length] = [keys.shape[1], indices.shape[1]];
  function exchange(order: Value, mask: Value): Value {
    const places = iota(graph, length);
    const partners = select(less(xor(places, mask), length), xor(places, mask), places);
    const others = take(order, 1, partners);
    const [own, other] = [order, others].map((each) => takeInRows(keys, min(each, size.sub(count, 1))));
    const goesByIndex = or(equal(own, other), or(less(size.sub(count, 1), order), less(size.sub(count, 1), others)));
    const isFirst = select(goesByIndex, less(order, others), descends ? less(other, own) : less(own, other));
    return select(equal(isFirst, less(places, partners)), order, others);
  }
  const power = (exponent: Size): Value => shiftLeft(1, scalar(graph, "i64", exponent));
  const [sorted] = loop(graph, bitsFor(length), [indices], (phase, start) => ({
    carried: loop(graph, size.add(phase, 1), start, (step, [order]) => {
      const isMirror = size.equal(step, 0);
      return { carried: [exchange(order, sub(power(size.add(size.sub(phase, step), isMirror)), isMirror))] };
    }),
  }));
  return sorted;
}

/** The indices that sort the last axis of x, or the first `count` of them. It is stable, and a NaN counts as infinity. */
export function argsort(x: Value, descends: boolean = false, count: Size = x.shape[x.rank - 1]): Value {
  const { graph, shape } = x;
  const [rows, length] = [size.product(shape.slice(0, -1)), shape[x.rank - 1]];
  const keys = reshape(isFloat(x.dtype) ? select(isNaN(x), Infinity, x) : x, [rows, length]);
  const all = (width: Size): Value => repeatTo(iota(graph, width), [rows, width]);
  let candidates = all(length);
  if (!size.isProvenAtMost(length, size.mul(count, 2 * CHUNK))) {
    const chunks = size.ceilDiv(length, CHUNK);
    const members = (chosen: Value): Value =>
      add(mul(reshape(chosen, [...chosen.shape, 1]), CHUNK), iota(graph, CHUNK));
    const grouped = take(keys, 1, min(members(iota(graph, chunks)), size.sub(length, 1)));
    const extremes = reshape(reduce(descends ? "max" : "min", grouped, [2]), [rows, chunks]);
    const kept = size.min(count, chunks);
    const best = sliceAxis(sortIndices(extremes, all(chunks), descends), 1, 0, kept);
    candidates = reshape(members(best), [rows, size.mul(kept, CHUNK)]);
  }
  return reshape(sliceAxis(sortIndices(keys, candidates, descends), 1, 0, count), shape.with(-1, count));
}

/** The flat indices of the true elements, in order. The host waits for their number. */
export function indicesWhere(condition: Value): Value {
  const { graph } = condition;
  const known = numbersOf(condition)?.flatMap((holds, index) => (holds ? [index] : []));
  if (known) return constant(graph, "i64", [known.length], known);
  const length = size.product(condition.shape);
  const holds = reshape(condition, [length]);
  const ones = cast(holds, "i64");
  const count = size.clamp(sizeOf(reduce("add", ones), "the number of chosen elements"), 0, length);
  // The others all land in one more row.
  const places = select(holds, sub(scan("add", ones, 0), 1), count);
  const spread = scatterRows(full(graph, "i64", [size.add(count, 1), 1], 0), places, iota(graph, length, 0, 2));
  return reshape(sliceAxis(spread, 0, 0, count), [count]);
}
