import { RtError } from "@rt/base";
import { elementCount } from "@rt/hal/internal";
import { withContext } from "../failure.ts";
import { isFile } from "../files.ts";
import { note } from "../terminal.ts";
import { clip, plural, unquote } from "../text.ts";
import { parseElements, parseType } from "./parse-array.ts";
import { ValueFiles } from "./value-files.ts";
import { type ArrayValue, formatType, type HostValue, SCALAR_TYPES, typesAgree } from "./value.ts";

export type ValueRole = "input" | "expected_output";

const invalid = (message: string): RtError => new RtError("INVALID_ARGUMENT", message);

/** What `rt run` prints before a value, so that its output can be pasted back. */
const PRINTED_PREFIX = /^(?:\w+\[\d+\]:\s*)?(?:hal\.buffer_view\s+)?/;

/** Splits `@path`, `+path` or `*path`. A number with a plus sign, or an opaque type, is not a file. */
function asFileReference(text: string): [reference: string, path: string] | undefined {
  if (!/^[@+*]/.test(text)) return undefined;
  const path = unquote(text.slice(1));
  const isLiteral = /^\+(inf|nan|[\d.][\d\s,.e+-]*)$|^\*\d+=/i.test(text) && !isFile(path);
  return isLiteral ? undefined : [text[0], path];
}

function parseTensor(text: string, files: ValueFiles): Omit<ArrayValue, "kind"> {
  const [, typeText, contents] = /^([^=]*)=?(.*)$/s.exec(text) as RegExpExecArray;
  if (!text.includes("=") && isFile(text)) throw invalid(`a file needs an @ before its name, as in @${text}`);
  if (!/[=x]/.test(text)) throw invalid(`expected a tensor such as 2xf32=1,2 or f32=1, but got "${clip(text)}"`);
  const type = parseType(typeText);
  const elements = unquote(contents.trim());
  const file = asFileReference(elements);
  return file ? { array: files.readTyped(type, ...file) } : parseElements(type, elements);
}

/** A VM value may come in any form that rt prints or writes it in: `5`, `i32=5` or an array of rank 0. */
function asScalar({ array }: Omit<ArrayValue, "kind">, dtype: string): ArrayValue {
  if (array.shape.length === 0 && typesAgree(array.dtype, dtype)) return { kind: "scalar", array: { ...array, dtype } };
  throw invalid(`expected a plain ${dtype} value such as 1, but got ${formatType(array)}`);
}

/** `letters` is the rest of the signature. Only `*path` gives other than one value. */
function parseValue(text: string, letters: string, files: ValueFiles): HostValue[] {
  if (text === "") throw invalid("expected a value, but got nothing");
  if (text === "(null)" || text === "(ignored)") return [{ kind: "null" }];
  const file = asFileReference(text);
  const scalarType = SCALAR_TYPES[letters[0]];
  if (file) {
    return files.readArrays(...file).map((array, index) => {
      const dtype = SCALAR_TYPES[letters[index]];
      return dtype ? asScalar({ array }, dtype) : { kind: "hal.buffer_view", array };
    });
  }
  if (scalarType)
    return [asScalar(parseTensor(text.includes("=") ? text : `${scalarType}=${text}`, files), scalarType)];
  if (text.startsWith("&")) return [{ kind: "hal.buffer", ...parseTensor(text.slice(1), files) }];
  return [{ kind: "hal.buffer_view", ...parseTensor(text, files) }];
}

function refuseCutShort(value: HostValue): void {
  if (!("knownCount" in value) || value.knownCount === undefined) return;
  const message = `"..." stands for all but ${value.knownCount} of ${elementCount(value.array.shape)} elements`;
  throw invalid(
    `${message}; print them with a higher --output_max_element_count, or write them with --output=@FILE.npy`,
  );
}

/** Parses the values of --input or --expected_output, for the arguments or results that `letters` names. */
export function parseValues(texts: readonly string[], letters: string, role: ValueRole): HostValue[] {
  const files = new ValueFiles();
  const values: HostValue[] = [];
  for (const text of texts) {
    withContext(`while parsing --${role}=${clip(text)}`, () => {
      values.push(...parseValue(unquote(text.trim()).replace(PRINTED_PREFIX, ""), letters.slice(values.length), files));
      if (role === "input") values.forEach(refuseCutShort);
      if (values.length <= letters.length) return;
      const capacity =
        role === "input" ? `takes ${plural(letters.length, "input")}` : `has ${plural(letters.length, "result")}`;
      throw invalid(`the function ${capacity}, but got ${Math.max(values.length, texts.length)}`);
    });
  }
  for (const message of files.describeUnreadBytes()) note(message);
  return values;
}
