// What a module records of a function, as one description. A declaration is only text, so each part of it counts only
// where it matches the calling convention.
import type { DType } from "@rt/hal";
import { findElementType } from "@rt/hal/internal";
import type { FunctionInfo } from "@rt/vm";

/** A size: fixed, or else named where the module names it, or else null. */
export type Dimension = number | string | null;

/** An input or an output. A module may keep nothing of it but its `kind`. */
export interface ValueDescription {
  /** How it is passed. A tensor is a reference. */
  readonly kind: "i32" | "i64" | "f32" | "f64" | "reference";
  readonly name?: string;
  /** As MLIR spells it, such as `tensor<?x4xf32>` or `i1`. */
  readonly type?: string;
  /** Of a tensor. */
  readonly dtype?: DType;
  /** Of a tensor whose rank is known. */
  readonly shape?: readonly Dimension[];
}

export interface FunctionDescription extends FunctionInfo {
  /** Without the two fences of an asynchronous function. */
  readonly inputs: readonly ValueDescription[];
  readonly outputs: readonly ValueDescription[];
  /** Whether it takes a fence to wait for and one to signal, after its inputs. A call supplies them where you do not. */
  readonly isAsynchronous: boolean;
}

const KINDS = { i: "i32", I: "i64", f: "f32", F: "f64", r: "reference" } as const;

/** Drops the `{...}` attributes, which may hold anything. */
function withoutAttributes(text: string): string {
  let depth = 0;
  return text.replace(/"(?:[^"\\]|\\.)*"|[{}]|[^"{}]+/g, (token) => {
    if (token === "{") depth++;
    const kept = depth === 0 ? token : "";
    if (token === "}") depth--;
    return kept;
  });
}

type Signed = { name?: unknown; shape?: unknown[] }[];

/** The attribute `rt.signature` of rt's own front end, which is JSON with a `name` and a `shape` for each input and output. */
function namedShapes(text: string | undefined): Partial<Record<"inputs" | "outputs", Signed>> {
  try {
    return Object(JSON.parse(text ?? "{}"));
  } catch {
    return {};
  }
}

function describeType(type: string, named: readonly unknown[] | undefined): Partial<ValueDescription> {
  const [, sizes, element] = /^tensor<((?:[\d?*]+x)*)(complex<\w+>|\w+)/.exec(type) ?? [];
  if (!element) return { type };
  const dimensionOf = (size: string, axis: number): Dimension => {
    const name = named?.[axis];
    return size !== "?" ? Number(size) : typeof name === "string" ? name : null;
  };
  const shape = sizes.includes("*") ? undefined : sizes.split("x").slice(0, -1).map(dimensionOf);
  return { type, dtype: findElementType(element)?.name, shape };
}

/** `list` is as in `%ids: tensor<?xi64>, %count: i32`. */
function describeValues(letters: string, list: string, named: Signed | undefined): ValueDescription[] {
  const declared = list.split(/(?:^|, )%/).slice(1);
  return Array.from(letters, (letter, index) => {
    const kind = KINDS[letter as keyof typeof KINDS];
    const colon = declared.length === letters.length ? declared[index].lastIndexOf(": ") : -1;
    if (colon < 0) return { kind };
    const type = declared[index].slice(colon + 2).trim();
    const { name, shape } = named?.[index] ?? {};
    return {
      kind,
      name: typeof name === "string" ? name : declared[index].slice(0, colon),
      ...describeType(type, shape),
    };
  });
}

/** Describes an export of a `Module`. A model's `functions` are described already. */
export function describeFunction(info: FunctionInfo): FunctionDescription {
  const { name, signature, attributes } = info;
  const [letters, resultLetters] = signature.replaceAll("v", "").split("_");
  const takesFences = attributes["iree.abi.model"] === "coarse-fences" || name.endsWith("$async");
  const isAsynchronous = takesFences && letters.endsWith("rr");
  // As in `sync func @main(%ids: tensor<?xi64>) -> (%logits: tensor<?xf32>)`.
  const [head, results = ""] = withoutAttributes(attributes["iree.abi.declaration"] ?? "").split(") -> (");
  const named = namedShapes(attributes["rt.signature"]);
  return {
    ...info,
    inputs: describeValues(
      isAsynchronous ? letters.slice(0, -2) : letters,
      head.slice(head.indexOf("(") + 1),
      named.inputs,
    ),
    outputs: describeValues(resultLetters, results.replace(/\)\s*$/, ""), named.outputs),
    isAsynchronous,
  };
}
