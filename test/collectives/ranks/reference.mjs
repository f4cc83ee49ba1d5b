// What reductions must give, by plain arithmetic.

function integer(bits, isSigned) {
  const wrap = (value) => (isSigned ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value));
  const read = (bytes, at) =>
    wrap(bytes.subarray(at, at + bits / 8).reduceRight((sum, byte) => sum * 256n + BigInt(byte), 0n));
  return { size: bits / 8, read, step: (value) => value, store: wrap };
}

/** A 16-bit format, whose sums are kept as f32. */
function narrowFloat(fractionBits) {
  const topExponent = 2 ** (15 - fractionBits) - 1;
  const bias = topExponent >> 1;
  function read(bytes, at) {
    const bits = bytes.readUInt16LE(at);
    const exponent = (bits >> fractionBits) & topExponent;
    const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
    const sign = bits >> 15 ? -1 : 1;
    if (exponent === topExponent) return fraction ? NaN : sign * Infinity;
    return sign * (exponent ? 1 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - bias);
  }
  function store(value) {
    if (!Number.isFinite(value)) return value;
    const unit = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(value))), 1 - bias) - fractionBits);
    const units = Math.abs(value) / unit;
    const nearest = units % 1 === 0.5 ? 2 * Math.round(units / 2) : Math.round(units);
    return Math.sign(value) * (nearest * unit >= 2 ** (bias + 1) ? Infinity : nearest * unit);
  }
  return { size: 2, read, step: Math.fround, store };
}

/** In the order of their numbers. */
export const TYPES = {
  si8: integer(8, true),
  ui8: integer(8, false),
  si16: integer(16, true),
  ui16: integer(16, false),
  si32: integer(32, true),
  ui32: integer(32, false),
  si64: integer(64, true),
  ui64: integer(64, false),
  f16: narrowFloat(10),
  f32: { size: 4, read: (bytes, at) => bytes.readFloatLE(at), step: Math.fround, store: Number },
  f64: { size: 8, read: (bytes, at) => bytes.readDoubleLE(at), step: Number, store: Number },
  bf16: narrowFloat(7),
};

const COMBINE = {
  sum: (a, b) => a + b,
  average: (a, b) => a + b,
  product: (a, b) => a * b,
  minimum: (a, b) => (b < a || Number.isNaN(b) ? b : a),
  maximum: (a, b) => (b > a || Number.isNaN(b) ? b : a),
};

export function valuesOf(type, bytes) {
  const { size, read } = TYPES[type];
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return Array.from({ length: bytes.length / size }, (_, index) => read(buffer, index * size));
}

/** `sources` has the bytes of each rank. */
export function reduce(type, reduction, sources) {
  const { step, store } = TYPES[type];
  const [first, ...others] = sources.map((bytes) => valuesOf(type, bytes));
  return first.map((value, index) => {
    const total = others.reduce((sum, other) => step(COMBINE[reduction](sum, other[index])), value);
    if (reduction !== "average") return store(total);
    return store(step(total / (typeof total === "bigint" ? BigInt(sources.length) : sources.length)));
  });
}
