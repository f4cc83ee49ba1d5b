// Which typed array holds each element type.
import { checkArray, invalidArgument } from "@rt/base/internal";
import type { DType } from "@rt/hal";
import type { ArrayMaker, ElementType } from "@rt/hal/internal";
import { encodeHalves, halfFormatOf } from "./halves.ts";

/** Float16Array where Node has it, and otherwise the bits. */
type HalfArray = typeof globalThis extends { Float16Array: { prototype: infer Half } }
  ? Half | Uint16Array
  : Uint16Array;

interface ArraysByType {
  f16: HalfArray;
  bf16: Uint16Array;
  f32: Float32Array;
  f64: Float64Array;
  "complex<f16>": HalfArray;
  "complex<f32>": Float32Array;
  "complex<f64>": Float64Array;
  i8: Int8Array;
  si8: Int8Array;
  i16: Int16Array;
  si16: Int16Array;
  ui16: Uint16Array;
  i32: Int32Array;
  si32: Int32Array;
  ui32: Uint32Array;
  i64: BigInt64Array;
  si64: BigInt64Array;
  ui64: BigUint64Array;
}

/** Types with no array of their own come as their bits, and complex numbers as pairs. */
export type ArrayOf<D extends DType> = D extends keyof ArraysByType ? ArraysByType[D] : Uint8Array;

/** The element type that an array has where none is named. */
export type DTypeOf<A> = A extends Float32Array | readonly number[]
  ? "f32"
  : A extends Float64Array
    ? "f64"
    : A extends Int8Array
      ? "i8"
      : A extends Int16Array
        ? "i16"
        : A extends Int32Array
          ? "i32"
          : A extends BigInt64Array | readonly bigint[]
            ? "i64"
            : A extends Uint8Array | Uint8ClampedArray
              ? "ui8"
              : A extends Uint16Array
                ? "ui16"
                : A extends Uint32Array
                  ? "ui32"
                  : A extends BigUint64Array
                    ? "ui64"
                    : A extends readonly boolean[]
                      ? "i1"
                      : "f16";

interface ArrayType extends ArrayMaker<ArrayBufferView> {
  from(values: never): ArrayBufferView;
  readonly name: string;
}

const Float16 = (globalThis as { Float16Array?: ArrayType }).Float16Array;

const OWN_ARRAYS: readonly (readonly [DType, ArrayType])[] = [
  ["f32", Float32Array],
  ["f64", Float64Array],
  ["i8", Int8Array],
  ["i16", Int16Array],
  ["i32", Int32Array],
  ["i64", BigInt64Array],
  ["ui8", Uint8Array],
  ["ui16", Uint16Array],
  ["ui32", Uint32Array],
  ["ui64", BigUint64Array],
  ...(Float16 ? [["f16", Float16] as const] : []),
];
const arraysByType = new Map<string, ArrayType>(OWN_ARRAYS);
const typesByArray = new Map<string, DType>(OWN_ARRAYS.map(([dtype, array]) => [array.name, dtype]));
typesByArray.set("Uint8ClampedArray", "ui8");

/** Unlike `instanceof`, this also knows the arrays of other realms. */
function kindOf(data: ArrayBufferView): string {
  return (data as Uint8Array)[Symbol.toStringTag];
}

/** The array whose items are this type's values, not just its bits. */
export function valueArrayOf(type: ElementType): ArrayType | undefined {
  if (type.kind === "boolean") return Uint8Array;
  if (type.kind === "complex") return arraysByType.get(`f${type.bits / 2}`);
  return arraysByType.get(type.kind === "signed" ? `i${type.bits}` : type.name);
}

/** An array of wider floats, which 16-bit floats are converted to and from. */
export function isWideFloats(data: unknown): data is Float32Array | Float64Array {
  return ArrayBuffer.isView(data) && ["Float32Array", "Float64Array"].includes(kindOf(data));
}

export function arrayTypeOf(type: ElementType): ArrayType {
  return valueArrayOf(type) ?? (halfFormatOf(type) ? Uint16Array : Uint8Array);
}

export function defaultTypeOf(data: unknown): DType {
  if (Array.isArray(data)) return typeof data[0] === "bigint" ? "i64" : typeof data[0] === "boolean" ? "i1" : "f32";
  const dtype = ArrayBuffer.isView(data) ? typesByArray.get(kindOf(data)) : undefined;
  if (!dtype) throw invalidArgument("a tensor's data", "a typed array or an array of numbers", data);
  return dtype;
}

/** Bytes and integers of the right width are taken as the elements' bits. Floats of another type are a mistake. */
export function checkArrayFits(data: ArrayBufferView, type: ElementType): void {
  const expected = arrayTypeOf(type);
  const kind = kindOf(data);
  if (kind === expected.name || kind === "Uint8Array" || kind === "DataView" || type.kind === "opaque") return;
  const sameWidth = (data as Uint8Array).BYTES_PER_ELEMENT === expected.BYTES_PER_ELEMENT;
  const holdsBits = !expected.name.startsWith("Float") || halfFormatOf(type) !== undefined;
  if (sameWidth && holdsBits && !kind.startsWith("Float")) return;
  throw invalidArgument(`the data of a ${type.name} tensor`, `${expected.name} or raw bytes`, data);
}

function arrayFromValues(values: readonly unknown[], type: ElementType): ArrayBufferView {
  const what = `the data of a ${type.name} tensor`;
  const array = valueArrayOf(type);
  const half = halfFormatOf(type);
  if (!array && !half) throw invalidArgument(what, `its bits in a ${arrayTypeOf(type).name}`, values);
  const isFloat = type.kind === "float" || type.kind === "complex";
  const least = type.kind === "signed" || type.kind === "signless" ? -(2n ** BigInt(type.bits - 1)) : 0n;
  const limit = 2n ** BigInt(type.kind === "boolean" ? 1 : type.kind === "signed" ? type.bits - 1 : type.bits);
  const checked = Array.from(values, (value) => {
    if (isFloat) {
      if (typeof value === "number") return value;
      throw invalidArgument(what, "numbers", value);
    }
    const isWhole = typeof value === "bigint" || typeof value === "boolean" || Number.isSafeInteger(value);
    const whole = isWhole ? BigInt(value as number) : undefined;
    if (whole !== undefined && whole >= least && whole < limit) return type.bits === 64 ? whole : Number(whole);
    throw invalidArgument(what, `integers from ${least} to ${limit - 1n}`, value);
  });
  return half ? encodeHalves(checked as number[], half) : (array as ArrayType).from(checked as never);
}

/** A caller's data as the bytes of elements of `type`. It is a copy only where it has to be converted. */
export function toElements(data: unknown, type: ElementType): ArrayBufferView {
  const array = Array.isArray(data) ? arrayFromValues(data, type) : data;
  checkArray("a tensor's data", array);
  const half = halfFormatOf(type);
  if (half && isWideFloats(array)) return encodeHalves(array, half);
  checkArrayFits(array, type);
  return array;
}
