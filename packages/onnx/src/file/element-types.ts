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

/** A format of floats with 8 bits or fewer. */
export interface SmallFloat {
  readonly fractionBits: number;
  readonly bias: number;
  readonly largest: number;
  /** How it spends its codes: as IEEE 754 does, on one NaN for each sign, on one NaN in place of -0, or on numbers only. */
  readonly specials: "ieee" | "fn" | "fnuz" | "none";
}

/** An element type that the graph lacks. `dtype` holds each of its values. */
export interface NarrowType {
  readonly name: string;
  readonly bits: number;
  readonly dtype: DType;
  readonly float?: SmallFloat;
}

const SMALL_FLOATS: Readonly<Record<string, SmallFloat>> = {
  float8e4m3fn: { fractionBits: 3, bias: 7, largest: 448, specials: "fn" },
  float8e4m3fnuz: { fractionBits: 3, bias: 8, largest: 240, specials: "fnuz" },
  float8e5m2: { fractionBits: 2, bias: 15, largest: 57344, specials: "ieee" },
  float8e5m2fnuz: { fractionBits: 2, bias: 16, largest: 57344, specials: "fnuz" },
  float4e2m1: { fractionBits: 1, bias: 1, largest: 6, specials: "none" },
};

export function narrowTypeOf(code: number = 0): NarrowType | undefined {
  const name = NAMES[code];
  const [, unsigned, bits] = /^(u?)(?:int|float)([24]$|[48](?=e))/.exec(name) ?? [];
  const float = SMALL_FLOATS[name];
  if (!bits || (name.startsWith("float") && !float)) return undefined;
  return { name, bits: Number(bits), dtype: float ? "bf16" : unsigned ? "ui8" : "i8", float };
}

/** The value of each code of a narrow type. */
export function valuesOfCodes({ bits, dtype, float }: NarrowType): number[] {
  const half = 2 ** (bits - 1);
  return Array.from({ length: 2 * half }, (_, code) => {
    if (!float) return dtype === "i8" && code >= half ? code - 2 * half : code;
    const [exponent, fraction] = [(code % half) >> float.fractionBits, (code / 2 ** float.fractionBits) % 1];
    const magnitude = (exponent === 0 ? 2 * fraction : 1 + fraction) * 2 ** (exponent - float.bias);
    if (float.specials === "fnuz" && code === half) return NaN;
    const value = magnitude <= float.largest ? magnitude : float.specials === "ieee" && fraction === 0 ? Infinity : NaN;
    return code < half ? value : -value;
  });
}
