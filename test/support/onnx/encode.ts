// The parts of an ONNX file as protobuf. The numbers are those of onnx.proto, and not shared with the reader under test.
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { bytesOf } from "@rt/graph/internal";
import type { Data, DType } from "./data.ts";

/** TensorProto.DataType, as `Cast` takes it. */
export const TYPE_CODES: Readonly<Record<DType, number>> = {
  f32: 1,
  ui8: 2,
  i8: 3,
  ui16: 4,
  i16: 5,
  i32: 6,
  i64: 7,
  i1: 9,
  f16: 10,
  f64: 11,
  ui32: 12,
  ui64: 13,
  bf16: 16,
};

export class Float {
  constructor(readonly value: number) {}
}

type Field = number | bigint | string | Float | Uint8Array | undefined;

/** A message from its fields by number. A list is a repeated field. */
export function message(fields: Readonly<Record<number, Field | readonly Field[]>>): Uint8Array {
  const writer = new BinaryWriter();
  for (const [key, values] of Object.entries(fields)) {
    for (const value of [values].flat()) {
      const tag = (type: WireType): BinaryWriter => writer.tag(Number(key), type);
      if (typeof value === "string") tag(WireType.LengthDelimited).string(value);
      else if (value instanceof Uint8Array) tag(WireType.LengthDelimited).bytes(value);
      else if (value instanceof Float) tag(WireType.Bit32).float(value.value);
      else if (value !== undefined) tag(WireType.Varint).int64(BigInt(value));
    }
  }
  return writer.finish();
}

/** A tensor whose bytes are in another file. */
export interface ExternalTensor extends Omit<Data, "elements"> {
  readonly external: { readonly location: string; readonly offset?: number; readonly length?: number };
}

/** Bytes are a TensorProto with no name, for what the other two cannot say. */
export type TensorLike = Data | ExternalTensor | Uint8Array;

export function encodeTensor(tensor: TensorLike, name?: string): Uint8Array {
  if (tensor instanceof Uint8Array) return Buffer.concat([tensor, message({ 8: name })]);
  const head = { 1: tensor.shape, 2: TYPE_CODES[tensor.dtype], 8: name };
  if ("elements" in tensor) return message({ ...head, 9: bytesOf(tensor.elements) });
  const entries = Object.entries(tensor.external).map(([key, value]) => message({ 1: key, 2: String(value) }));
  return message({ ...head, 13: entries, 14: 1 });
}

/** A size, a name, or undefined for a dynamic dimension with no name. */
export type Dimension = number | string | undefined;

/** Bytes in place of `dtype` are a whole TypeProto. */
export function encodeValueInfo(name: string, dtype?: DType | Uint8Array, shape?: readonly Dimension[]): Uint8Array {
  if (typeof dtype !== "string") return message({ 1: name, 2: dtype });
  const dimensions = shape?.map((size) => message({ [typeof size === "string" ? 2 : 1]: size }));
  const tensor = message({ 1: TYPE_CODES[dtype], 2: dimensions && message({ 1: dimensions }) });
  return message({ 1: name, 2: message({ 1: tensor }) });
}
