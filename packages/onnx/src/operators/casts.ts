import * as ops from "@rt/graph/internal";
import type { DType, Value } from "@rt/graph/internal";
import {
  dtypeNamed,
  dtypeOf,
  type NarrowType,
  narrowTypeOf,
  type SmallFloat,
  unsupported,
} from "../file/element-types.ts";
import { type OnnxNode, operator, type Operators } from "../operator.ts";
import { Narrow } from "../values/kinds.ts";

export type ElementType = DType | NarrowType;

export const elementTypeOf = (code: number): ElementType => narrowTypeOf(code) ?? dtypeOf(code);

export function typeOfInput(node: OnnxNode, index: number): ElementType {
  const value = node.inputs[index];
  return value instanceof Narrow ? value.type : node.input(index).dtype;
}

/** Of a type of integers. */
export function rangeOf(type: ElementType): [low: number, high: number] {
  if (typeof type === "string") return ops.rangeOf(type).map(Number) as [number, number];
  const low = type.dtype === "i8" ? -(2 ** (type.bits - 1)) : 0;
  return [low, low + 2 ** type.bits - 1];
}

function roundToSmallFloat(x: Value, { fractionBits, bias, largest, specials }: SmallFloat, saturates: boolean): Value {
  const powerBelow = ops.bitcast(ops.and(ops.bitcast(x, "ui32"), 0x7f800000), "f32");
  const step = ops.mul(ops.clamp(powerBelow, 2 ** (1 - bias), 2 ** Math.floor(Math.log2(largest))), 2 ** -fractionBits);
  const nearest = ops.mul(ops.math("round", ops.div(x, step)), step);
  const rounded = specials === "fnuz" ? ops.select(ops.equal(nearest, 0), 0, nearest) : nearest;
  if (saturates || specials === "none") return ops.clamp(rounded, -largest, largest);
  return ops.select(
    ops.less(largest, ops.abs(rounded)),
    ops.mul(rounded, specials === "ieee" ? Infinity : NaN),
    rounded,
  );
}

export function castTo(x: Value, type: ElementType, saturates: boolean): Value | Narrow {
  if (typeof type === "string") return ops.statedCast(x, type);
  if (type.float)
    return new Narrow(ops.cast(roundToSmallFloat(ops.cast(x, "f32"), type.float, saturates), type.dtype), type);
  // The high bits go, as in any cast between integers.
  const whole = ops.cast(ops.cast(ops.isFloat(x.dtype) ? ops.math("round", x) : x, "i32"), type.dtype);
  return new Narrow(ops.shiftRight(ops.shiftLeft(whole, 8 - type.bits), 8 - type.bits), type);
}

export const CASTS: Operators = {
  BitCast: operator("to", (node) => {
    const [from, to] = [typeOfInput(node, 0), dtypeOf(node.int("to"))];
    if (typeof from !== "string") throw unsupported(`BitCast of ${from.name}`);
    // A boolean is stored as a byte.
    const bits = ops.bitcast(ops.cast(node.input(0), from === "i1" ? "ui8" : from), to === "i1" ? "ui8" : to);
    return ops.cast(bits, to);
  }),
  // round_mode is for float8e8m0, which is refused.
  Cast: operator("to saturate round_mode", (node) => {
    const type = node.opset < 6 ? dtypeNamed(node.string("to")) : elementTypeOf(node.int("to"));
    return castTo(node.input(0), type, node.flag("saturate", true));
  }),
  CastLike: operator("saturate round_mode", (node) =>
    castTo(node.input(0), typeOfInput(node, 1), node.flag("saturate", true)),
  ),
};
