import { invalidArgument } from "@rt/base/internal";

type Signedness = "" | "s" | "u";

/** An element type, as MLIR spells it. `*8` to `*64` are opaque elements of that many bits. */
export type DType =
  | "i1"
  | `${Signedness}i${2 | 4 | 8 | 16 | 32 | 64}`
  | `f${16 | 32 | 64}`
  | "bf16"
  | `f8${"E5M2" | "E4M3FN" | "E5M2FNUZ" | "E4M3FNUZ" | "E8M0FNU"}`
  | `complex<f${16 | 32 | 64}>`
  | `*${number}`;

export type ElementKind = "opaque" | "signless" | "signed" | "unsigned" | "boolean" | "float" | "complex";

export interface ElementType {
  readonly name: DType;
  /** As the `hal` module numbers it: the numerical type in the top byte, the width in the lowest. */
  readonly code: number;
  /** As stored: 8 for i1. Narrower elements are packed, the first in the lowest bits. */
  readonly bits: number;
  readonly kind: ElementKind;
}

const byName = new Map<string, ElementType>();
const byCode = new Map<number, ElementType>();

function define(name: string, numerical: number, bits: number, kind: ElementKind): void {
  const type = Object.freeze({ name: name as DType, code: (numerical << 24) | bits, bits, kind });
  byName.set(name, type);
  byCode.set(type.code, type);
}

define("i1", 0x13, 8, "boolean");
for (const bits of [2, 4, 8, 16, 32, 64]) {
  define(`i${bits}`, 0x10, bits, "signless");
  define(`si${bits}`, 0x11, bits, "signed");
  define(`ui${bits}`, 0x12, bits, "unsigned");
}
for (const bits of [16, 32, 64]) define(`f${bits}`, 0x21, bits, "float");
define("bf16", 0x22, 16, "float");
for (const bits of [16, 32, 64]) define(`complex<f${bits}>`, 0x23, 2 * bits, "complex");
["E5M2", "E4M3FN", "E5M2FNUZ", "E4M3FNUZ", "E8M0FNU"].forEach((form, i) => define(`f8${form}`, 0x24 + i, 8, "float"));
for (const bits of [8, 16, 32, 64]) define(`*${bits}`, 0, bits, "opaque");

export function findElementType(name: string): ElementType | undefined {
  return byName.get(name);
}

export function elementTypeNamed(name: string): ElementType {
  const type = byName.get(name);
  if (!type) throw invalidArgument("the element type", `one of ${[...byName.keys()].join(", ")}`, name);
  return type;
}

/** A code that rt does not know keeps its number and width, so that it can pass from one function to another. */
export function elementTypeOfCode(code: number): ElementType {
  return byCode.get(code) ?? { name: `*${code & 0xff}`, code, bits: code & 0xff, kind: "opaque" };
}

export function isInteger(type: ElementType): boolean {
  return type.code >>> 28 === 1;
}

/** Whether elements of type `actual` can stand for `expected`: signedness aside, or because they are opaque. */
export function elementTypeFits(actual: ElementType, expected: ElementType): boolean {
  if (actual.code === expected.code) return true;
  return actual.bits === expected.bits && (actual.code >>> 24 === 0 || (isInteger(actual) && isInteger(expected)));
}

export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === 0) return 0;
    count *= shape[axis];
  }
  return count;
}

export function byteLengthOf(shape: readonly number[], type: ElementType): number {
  return Math.ceil(elementCount(shape) * (type.bits / 8));
}

/** As in `2x3xf32`. */
export function formatTensorType(shape: readonly (number | bigint)[], type: ElementType): string {
  return [...shape, type.name].join("x");
}

export { decodeFloat, encodeFloat, FLOAT_FORMATS, type FloatFormat } from "./float-format.ts";
