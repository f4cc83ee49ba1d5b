// 16-bit floats to and from numbers. No Node has an array for bf16, and Node 20 has none for f16.
import { decodeFloat, type ElementType, FLOAT_FORMATS, type FloatFormat } from "@rt/hal/internal";

const tables = new Map<FloatFormat, Float32Array>();

/** For f16, bf16 and the parts of complex<f16>. */
export function halfFormatOf({ name }: ElementType): FloatFormat | undefined {
  return name === "bf16"
    ? FLOAT_FORMATS.bf16
    : name === "f16" || name === "complex<f16>"
      ? FLOAT_FORMATS.f16
      : undefined;
}

const double = new Float64Array(1);
const words = new Uint32Array(double.buffer);

/** Rounds to the nearest, with ties to even. It works on a double's bits, since `encodeFloat` is too slow for a tensor. */
export function encodeHalves(values: ArrayLike<number>, { mantissaBits, bias }: FloatFormat): Uint16Array {
  const bits = new Uint16Array(values.length);
  const infinity = 0x8000 - (1 << mantissaBits);
  const dropped = 20 - mantissaBits;
  const subnormalSteps = 2 ** (bias - 1 + mantissaBits);
  for (let index = 0; index < bits.length; index++) {
    const value = (double[0] = values[index]);
    // The upper word with the format's bias. Of the lower word only this counts: whether it breaks a tie.
    const upper = ((words[1] & 0x7fffffff) - ((1023 - bias) << 20)) | (words[0] === 0 ? 0 : 1);
    let magnitude = (upper + (1 << (dropped - 1)) - 1 + ((upper >> dropped) & 1)) >>> dropped;
    // Adding 2^52 rounds to a whole number.
    if (upper < 1 << 20) magnitude = (Math.abs(value) * subnormalSteps + 2 ** 52 - 2 ** 52) | 0;
    bits[index] = Number.isNaN(value) ? 0x7fff : ((words[1] >>> 16) & 0x8000) | Math.min(magnitude, infinity);
  }
  return bits;
}

export function decodeHalves(bits: Uint16Array, format: FloatFormat, target: Float32Array | Float64Array): void {
  const table = tables.get(format) ?? new Float32Array(1 << 16).map((_, pattern) => decodeFloat(format, pattern));
  tables.set(format, table);
  for (let index = 0; index < bits.length; index++) target[index] = table[bits[index]];
}
