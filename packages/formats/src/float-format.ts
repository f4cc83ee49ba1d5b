/** How a float of up to 32 bits is laid out. */
export interface FloatFormat {
  readonly exponentBits: number;
  readonly mantissaBits: number;
  readonly bias: number;
  /**
   * "ieee" has infinities and NaNs. "finite" has one NaN of each sign, with all bits set. "unsigned-zero" has one NaN,
   * in the place of -0. "scale" holds powers of two alone, with no sign and no zero.
   */
  readonly specials: "ieee" | "finite" | "unsigned-zero" | "scale";
}

export const FLOAT_FORMATS: Readonly<Record<string, FloatFormat>> = {
  f32: { exponentBits: 8, mantissaBits: 23, bias: 127, specials: "ieee" },
  f16: { exponentBits: 5, mantissaBits: 10, bias: 15, specials: "ieee" },
  bf16: { exponentBits: 8, mantissaBits: 7, bias: 127, specials: "ieee" },
  f8E5M2: { exponentBits: 5, mantissaBits: 2, bias: 15, specials: "ieee" },
  f8E4M3FN: { exponentBits: 4, mantissaBits: 3, bias: 7, specials: "finite" },
  f8E5M2FNUZ: { exponentBits: 5, mantissaBits: 2, bias: 16, specials: "unsigned-zero" },
  f8E4M3FNUZ: { exponentBits: 4, mantissaBits: 3, bias: 8, specials: "unsigned-zero" },
  f8E8M0FNU: { exponentBits: 8, mantissaBits: 0, bias: 127, specials: "scale" },
};

const scratch = new DataView(new ArrayBuffer(8));

function exponentOf(magnitude: number): number {
  scratch.setFloat64(0, magnitude);
  return (scratch.getUint16(0) >> 4) - 1023;
}

export function decodeFloat({ exponentBits, mantissaBits, bias, specials }: FloatFormat, bits: number): number {
  if (specials === "scale") return bits === 0xff ? NaN : 2 ** (bits - bias);
  const signBit = 2 ** (exponentBits + mantissaBits);
  const one = 1 << mantissaBits;
  const sign = bits >= signBit ? -1 : 1;
  const magnitude = bits % signBit;
  if (specials === "ieee" && magnitude >= signBit - one) return magnitude === signBit - one ? sign * Infinity : NaN;
  if (specials === "finite" && magnitude === signBit - 1) return NaN;
  if (specials === "unsigned-zero" && bits === signBit) return NaN;
  const exponent = magnitude >> mantissaBits;
  const significand = (magnitude % one) + (exponent > 0 ? one : 0);
  return sign * significand * 2 ** (Math.max(exponent, 1) - bias - mantissaBits);
}

function encodeScale(magnitude: number, bias: number): number {
  if (!Number.isFinite(magnitude)) return 0xff;
  const exponent = exponentOf(magnitude);
  return Math.min(Math.max(exponent + (magnitude >= 1.5 * 2 ** exponent ? 1 : 0) + bias, 0), 0xff);
}

/**
 * Rounds to the nearest, and overflows to infinity, or to NaN where there is none. `breakTie` says on which side of
 * `magnitude` the true value lies, so that a number that was already rounded to a double is not rounded twice.
 */
export function encodeFloat(
  format: FloatFormat,
  negative: boolean,
  magnitude: number,
  breakTie?: () => number,
): number {
  const { exponentBits, mantissaBits, bias, specials } = format;
  if (specials === "scale") return encodeScale(magnitude, bias);
  const signBit = 2 ** (exponentBits + mantissaBits);
  const one = 1 << mantissaBits;
  const sign = negative ? signBit : 0;
  // The NaNs that IREE's tools make of "nan", for --equality_mode=exact.
  const nan = specials === "unsigned-zero" ? signBit : sign + (mantissaBits === 23 ? 0x7fc00000 : signBit - 1);
  if (Number.isNaN(magnitude)) return nan;

  const exponent = Math.max(exponentOf(magnitude), 1 - bias);
  const steps = magnitude / 2 ** (exponent - mantissaBits);
  const below = Math.floor(steps);
  const roundsUp = steps - below === 0.5 ? (breakTie?.() || (below % 2) - 0.5) > 0 : steps - below > 0.5;
  const bits = (exponent + bias - 1) * one + below + (roundsUp ? 1 : 0);

  const limit = { ieee: signBit - one, finite: signBit - 1, "unsigned-zero": signBit }[specials];
  if (!(bits < limit)) return specials === "ieee" ? sign + limit : nan;
  return specials === "unsigned-zero" && bits === 0 ? 0 : sign + bits;
}
