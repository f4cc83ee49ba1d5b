// 16-bit floats to and from numbers. No Node has an array for bf16, and Node 20 has none for f16.
import { decodeFloat, type ElementType, encodeFloat, FLOAT_FORMATS, type FloatFormat } from "@rt/hal/internal";

const tables = new Map<FloatFormat, Float32Array>();

/** For f16, bf16 and the parts of complex<f16>. */
export function halfFormatOf({ name }: ElementType): FloatFormat | undefined {
  return name === "bf16"
    ? FLOAT_FORMATS.bf16
    : name === "f16" || name === "complex<f16>"
      ? FLOAT_FORMATS.f16
      : undefined;
}

/** Rounds to the nearest, with ties to even. */
export function encodeHalves(values: ArrayLike<number>, format: FloatFormat): Uint16Array {
  const bits = new Uint16Array(values.length);
  for (let index = 0; index < bits.length; index++) {
    const value = values[index];
    bits[index] = encodeFloat(format, value < 0 || Object.is(value, -0), Math.abs(value));
  }
  return bits;
}

export function decodeHalves(bits: Uint16Array, format: FloatFormat, target: Float32Array | Float64Array): void {
  const table = tables.get(format) ?? new Float32Array(1 << 16).map((_, pattern) => decodeFloat(format, pattern));
  tables.set(format, table);
  for (let index = 0; index < bits.length; index++) target[index] = table[bits[index]];
}
