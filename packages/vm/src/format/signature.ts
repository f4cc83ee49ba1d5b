import { describe } from "@rt/base/internal";
import { LIMITS } from "../limits.ts";
import { malformed, overLimit, tooNew } from "./errors.ts";

export type ScalarType = "i32" | "i64" | "f32" | "f64";
export type ValueType = ScalarType | "ref";

/** One value, or a variadic group: any number of tuples of these types. */
export type Parameter = ValueType | readonly ValueType[];

export interface Signature {
  /** As in `rr_r`, with `v` for no arguments or no results. Equal signatures have equal text. */
  readonly text: string;
  readonly parameters: readonly Parameter[];
  readonly results: readonly ValueType[];
  readonly variadic: boolean;
}

const TYPE_OF_LETTER: Readonly<Record<string, ValueType>> = { i: "i32", I: "i64", f: "f32", F: "f64", r: "ref" };
const GRAMMAR = /^(?:v|((?:[iIfFr]|C[iIfFr]+D)*))(?:_(?:v|([iIfFr]*)))?$/;

function typesOf(letters: string): ValueType[] {
  return [...letters].map((letter) => TYPE_OF_LETTER[letter]);
}

/** How many 32-bit slots a scalar takes. */
export function slotsOf(type: ValueType): 1 | 2 {
  return type === "i64" || type === "f64" ? 2 : 1;
}

/** Undefined where `text` is not a signature. */
export function parseSignature(text: string): Signature | undefined {
  const longest = Math.max(...text.split("_", 2).map((half) => half.length));
  if (longest > LIMITS.signatureLength) throw overLimit("arguments or results", longest, LIMITS.signatureLength);
  const match = GRAMMAR.exec(text);
  if (!match) return undefined;
  const [, parameters = "", results = ""] = match;
  return {
    text: `${parameters || "v"}_${results || "v"}`,
    parameters: (parameters.match(/C.*?D|./g) ?? []).map(
      (part): Parameter => TYPE_OF_LETTER[part] ?? typesOf(part.slice(1, -1)),
    ),
    results: typesOf(results),
    variadic: parameters.includes("C"),
  };
}

/** A module spells a signature with a version digit before it. */
export function parseConvention(convention: string): Signature {
  if (/^[1-9]/.test(convention)) throw tooNew(`calling convention ${convention[0]}`, "only convention 0");
  const signature = /^(0|$)/.test(convention) ? parseSignature(convention.slice(1)) : undefined;
  if (!signature) throw malformed(`${describe(convention)} is not a calling convention`);
  return signature;
}

/** As in `(ref, i64) -> (ref)`. */
export function describeSignature({ parameters, results }: Signature): string {
  const names = parameters.map((type) => (typeof type === "string" ? type : `tuple<${type.join(", ")}>...`));
  return `(${names.join(", ")}) -> (${results.join(", ")})`;
}
