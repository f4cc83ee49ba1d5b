import { byteLengthOf } from "@rt/hal/internal";
import type { HostArray } from "@rt/io";
import { typeNamed } from "./codec.ts";

export type { HostArray };

export interface ArrayValue {
  /** A "scalar" is a VM value, and the others are references of that type. */
  readonly kind: "scalar" | "hal.buffer_view" | "hal.buffer" | "vm.buffer";
  readonly array: HostArray;
  /** Where its text was cut short with "...": how many elements it gave. */
  readonly knownCount?: number;
}

/** An argument, a result or an expected result, in host memory. */
export type HostValue =
  | ArrayValue
  | { readonly kind: "null" }
  | { readonly kind: "vm.list"; readonly items: readonly HostValue[] }
  | { readonly kind: "other"; readonly typeName: string };

/** The element type of each letter of a signature that is not a reference. */
export const SCALAR_TYPES: Readonly<Record<string, string | undefined>> = { i: "i32", I: "i64", f: "f32", F: "f64" };

export type ArrayType = Pick<HostArray, "shape" | "dtype">;

/** IREE's tools name a complex type by its whole width. */
export const SPELLINGS: Readonly<Record<string, string | undefined>> = {
  "complex<f16>": "cf32",
  "complex<f32>": "cf64",
  "complex<f64>": "cf128",
};

export function sizeOf({ shape, dtype }: ArrayType): number {
  return byteLengthOf(shape, typeNamed(dtype));
}

export function dataOf({ bytes }: HostArray): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** As in `2x3xf32`. */
export function formatType({ shape, dtype }: ArrayType): string {
  return [...shape, SPELLINGS[dtype] ?? dtype].join("x");
}

/** Whether the same bytes serve as both. Signless integers stand for either signedness, and opaque bytes for anything. */
export function typesAgree(first: string, second: string): boolean {
  const standsFor = (loose: string, strict: string): boolean =>
    loose.startsWith("*") || [loose, `s${loose}`, `u${loose}`].includes(strict);
  return typeNamed(first).bits === typeNamed(second).bits && (standsFor(first, second) || standsFor(second, first));
}
