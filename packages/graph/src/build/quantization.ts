import type { Value } from "../graph.ts";
import { cast, clamp, div, equal, math, max, min, neg, select, sub } from "./elementwise.ts";
import { reshape } from "./layout.ts";
import { reduce } from "./reductions.ts";

/** The scale and the zero point that spread the range of x and 0 over ui8. */
export function quantizationOfRange(x: Value): [scale: Value, zero: Value] {
  const [low, high] = [min(reshape(reduce("min", x), []), 0), max(reshape(reduce("max", x), []), 0)];
  const scale = select(equal(low, high), 1, div(sub(high, low), 255));
  return [scale, cast(clamp(math("round", neg(div(low, scale))), 0, 255), "ui8")];
}
