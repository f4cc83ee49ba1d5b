export type FloatType = "f16" | "bf16" | "f32" | "f64";
export type DType = FloatType | "i1" | `${"" | "u"}i${8 | 16 | 32 | 64}`;

const ARRAYS = {
  f16: Uint16Array,
  bf16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
  i1: Uint8Array,
  i8: Int8Array,
  i16: Int16Array,
  i32: Int32Array,
  i64: BigInt64Array,
  ui8: Uint8Array,
  ui16: Uint16Array,
  ui32: Uint32Array,
  ui64: BigUint64Array,
};

/** A tensor's elements as they are stored: f16 and bf16 as their bits, and i1 as a byte each. */
export type Elements =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array;

export type Scalar = number | bigint;

export const isFloat = (dtype: DType): dtype is FloatType => dtype.includes("f");
export const isHalf = (dtype: DType): boolean => dtype === "f16" || dtype === "bf16";
export const isUnsigned = (dtype: DType): boolean => dtype.startsWith("u") || dtype === "i1";
export const bytesPerElement = (dtype: DType): number => ARRAYS[dtype].BYTES_PER_ELEMENT;
export const bitsOf = (dtype: DType): number => (dtype === "i1" ? 1 : 8 * bytesPerElement(dtype));

/** The lowest and the highest value. Those of a float are its infinities. */
export function rangeOf(dtype: DType): [low: Scalar, high: Scalar] {
  if (isFloat(dtype)) return [-Infinity, Infinity];
  const count = 1n << BigInt(bitsOf(dtype));
  return isUnsigned(dtype) ? [0n, count - 1n] : [-count / 2n, count / 2n - 1n];
}

export function allocate(dtype: DType, count: number): Elements {
  return new ARRAYS[dtype](count);
}

/** Shares the memory where it is aligned. */
export function elementsOfBytes(dtype: DType, bytes: Uint8Array): Elements {
  const width = bytesPerElement(dtype);
  const { buffer, byteOffset, length } = bytes.byteOffset % width === 0 ? bytes : new Uint8Array(bytes);
  return new ARRAYS[dtype](buffer as ArrayBuffer, byteOffset, length / width);
}

export function bytesOf(elements: Elements): Uint8Array {
  return new Uint8Array(elements.buffer, elements.byteOffset, elements.byteLength);
}

export function roundHalfToEven(value: number): number {
  const rounded = Math.round(value);
  return Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : rounded;
}

const FRACTION_BITS = { f16: 10, bf16: 7 };

function decodeHalf(bits: number, fractionBits: number): number {
  const top = 0x7fff >> fractionBits;
  const [exponent, fraction] = [(bits >> fractionBits) & top, bits / 2 ** fractionBits - (bits >> fractionBits)];
  const finite = (exponent === 0 ? 2 * fraction : 1 + fraction) * 2 ** (exponent - (top >> 1));
  const magnitude = exponent < top ? finite : fraction === 0 ? Infinity : NaN;
  return bits & 0x8000 ? -magnitude : magnitude;
}

const DOUBLE = new DataView(new ArrayBuffer(8));

function encodeHalf(value: number, fractionBits: number): number {
  const top = 0x7fff >> fractionBits;
  if (Number.isNaN(value)) return 0x7fff;
  DOUBLE.setFloat64(0, value);
  const head = DOUBLE.getUint16(0);
  const exponent = Math.max(((head >> 4) & 0x7ff) - 1023 + (top >> 1), 1);
  // The leading 1 of the significand carries into the exponent, as does rounding up.
  const significand = roundHalfToEven(Math.abs(value) * 2 ** (fractionBits + (top >> 1) - exponent));
  const magnitude = exponent >= top ? top << fractionBits : ((exponent - 1) << fractionBits) + significand;
  return (head & 0x8000) | magnitude;
}

const decodedHalves: Partial<Record<"f16" | "bf16", Float32Array>> = {};

/** Reads elements as their values: numbers, or bigints for 64-bit integers. */
export function readerOf(dtype: DType, elements: Elements): (index: number) => Scalar {
  if (dtype !== "f16" && dtype !== "bf16") return (index) => elements[index];
  const table = (decodedHalves[dtype] ??= new Float32Array(65536).map((_, bits) =>
    decodeHalf(bits, FRACTION_BITS[dtype]),
  ));
  return (index) => table[elements[index] as number];
}

/** Stores values as a cast would: floats round to nearest, integers wrap, and a float saturates in an integer. */
export function writerOf(dtype: DType, elements: Elements): (index: number, value: Scalar) => void {
  const target = elements as { [index: number]: Scalar };
  if (dtype === "f16" || dtype === "bf16") {
    return (index, value) => void (target[index] = encodeHalf(Number(value), FRACTION_BITS[dtype]));
  }
  if (isFloat(dtype)) return (index, value) => void (target[index] = Number(value));
  if (dtype === "i1") return (index, value) => void (target[index] = Number(value !== 0 && value !== 0n));
  const [low, high] = rangeOf(dtype) as [bigint, bigint];
  const isWide = bitsOf(dtype) === 64;
  return (index, value) => {
    if (typeof value === "number") value = value <= low ? low : value >= high ? high : BigInt(Math.trunc(value) || 0);
    target[index] = isWide ? value : Number(BigInt.asIntN(32, value));
  };
}

export function elementsOf(dtype: DType, values: ArrayLike<Scalar>): Elements {
  const elements = allocate(dtype, values.length);
  const write = writerOf(dtype, elements);
  for (let index = 0; index < values.length; index++) write(index, values[index]);
  return elements;
}
