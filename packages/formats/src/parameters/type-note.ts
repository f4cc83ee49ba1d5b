// An .irpa file has no types. Writers note them in an entry's free-form metadata, as JSON.
import { elementCount } from "../elements.ts";
import { LIMITS } from "../limits.ts";
import { isRecord, isSize, type ParameterDescription } from "./entry.ts";
import { byteLengthOf } from "./gguf-types.ts";

const TORCH_PREFIX = "PYTORCH:";
const MAX_NOTE_BYTES = 4096;

const TORCH_TYPES = new Map([
  ...[8, 16, 32, 64].flatMap((bits) => [[`int${bits}`, `si${bits}`] as const, [`uint${bits}`, `ui${bits}`] as const]),
  ["bool", "i1"],
  ["float16", "f16"],
  ["bfloat16", "bf16"],
  ["float32", "f32"],
  ["float64", "f64"],
  ["complex64", "complex<f32>"],
  ["complex128", "complex<f64>"],
  ["float8_e4m3fn", "f8E4M3FN"],
  ["float8_e4m3fnuz", "f8E4M3FNUZ"],
  ["float8_e5m2", "f8E5M2"],
  ["float8_e5m2fnuz", "f8E5M2FNUZ"],
]);

/** The type that iree-turbine or rt noted, where there is one and it fits the size. */
export function decodeTypeNote(note: Buffer, byteLength: number): Pick<ParameterDescription, "dtype" | "shape"> {
  const text = note.length > MAX_NOTE_BYTES ? "" : note.toString("latin1");
  const json = text.startsWith(TORCH_PREFIX) ? text.slice(TORCH_PREFIX.length) : text;
  if (!json.startsWith("{")) return {};
  let fields: unknown;
  try {
    fields = JSON.parse(json);
  } catch {
    return {};
  }
  if (!isRecord(fields) || typeof fields.dtype !== "string") return {};
  const dtype = TORCH_TYPES.get(fields.dtype) ?? fields.dtype;
  const { shape } = fields;
  if (!Array.isArray(shape) || shape.length > LIMITS.rank || !shape.every(isSize)) return {};
  return byteLengthOf(dtype, elementCount(shape), byteLength) === byteLength ? { dtype, shape } : {};
}

export function encodeTypeNote({ dtype, shape }: ParameterDescription): Buffer {
  return Buffer.from(dtype === undefined || shape === undefined ? "" : JSON.stringify({ dtype, shape }));
}
