import { RtError } from "@rt/base";
import type { DType } from "@rt/graph/internal";

/** By their numbers in TensorProto.DataType. */
const NAMES = (
  "undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64 complex128 bfloat16 " +
  "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2"
).split(" ");

const DTYPES: Readonly<Record<string, DType>> = {
  float: "f32",
  uint8: "ui8",
  int8: "i8",
  uint16: "ui16",
  int16: "i16",
  int32: "i32",
  int64: "i64",
  bool: "i1",
  float16: "f16",
  double: "f64",
  uint32: "ui32",
  uint64: "ui64",
  bfloat16: "bf16",
};

export function unsupported(what: string): RtError {
  return new RtError("UNIMPLEMENTED", what);
}

export const elementTypeName = (code: number = 0): string => NAMES[code] ?? `${code}`;

export function dtypeOf(code: number = 0): DType {
  const dtype = DTYPES[NAMES[code]];
  if (dtype) return dtype;
  throw unsupported(`the element type ${elementTypeName(code)}`);
}

export function dtypeNamed(name: string): DType {
  return dtypeOf(NAMES.indexOf(name.toLowerCase()));
}

/** For integers that are stored several to a byte: their bits, and the type that holds each in a graph. */
export function narrowIntegerOf(code: number = 0): { bits: number; dtype: DType } | undefined {
  const [, unsigned, bits] = /^(u?)int([24])$/.exec(NAMES[code]) ?? [];
  return bits ? { bits: Number(bits), dtype: unsigned ? "ui8" : "i8" } : undefined;
}
