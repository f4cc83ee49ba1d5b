// How types, names and numbers are spelled in MLIR.
import { bytesOf, type DType, elementsOf, isFloat, type Scalar } from "../dtype.ts";
import type { Size } from "../sizes/formula.ts";

/** A string literal. Every byte that could mean something else is escaped, so that a model's names stay text. */
export function quote(text: string): string {
  const escape = (byte: number): string =>
    byte >= 0x20 && byte < 0x7f && byte !== 0x22 && byte !== 0x5c
      ? String.fromCharCode(byte)
      : `\\${byte.toString(16).padStart(2, "0")}`;
  return `"${Array.from(Buffer.from(text), escape).join("")}"`;
}

/** Integers have no sign in MLIR: their operations have. */
export const elementType = (dtype: DType): string => dtype.replace(/^u/, "");

export function tensorType(element: string, sizes: readonly Size[]): string {
  return `tensor<${[...sizes.map((each) => (typeof each === "number" ? each : "?")), element].join("x")}>`;
}

/** Floats are given by their bits, which is exact and covers infinities. */
export function literal(dtype: DType, value: Scalar): string {
  const elements = elementsOf(dtype, [value]);
  if (dtype === "i1") return elements[0] ? "true" : "false";
  const text = isFloat(dtype) ? `0x${Buffer.from(bytesOf(elements)).reverse().toString("hex")}` : String(elements[0]);
  return `${text} : ${elementType(dtype)}`;
}
