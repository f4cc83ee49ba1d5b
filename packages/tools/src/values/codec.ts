import { type ElementKind, type ElementType, elementTypeNamed, elementTypeOfCode } from "@rt/hal/internal";
import { decodeFloat, encodeFloat, FLOAT_FORMATS, type FloatFormat } from "@rt/formats/elements";
import { parseFloatText, parseIntegerText, roundingDirection } from "./number-text.ts";
import { formatGeneral } from "./printf.ts";

/** Turns the elements of one type into text and back. */
export interface ElementCodec {
  /** For the message about a token that `parse` refuses. */
  readonly expects: string;
  parse(token: string, data: DataView, index: number): boolean;
  format(data: DataView, index: number): string;
  /** Undefined for types whose elements are not one number. */
  readonly read?: (data: DataView, index: number) => number | bigint;
}

function readBits(data: DataView, index: number, bits: number): number {
  if (bits === 32) return data.getUint32(index * 4, true);
  if (bits === 16) return data.getUint16(index * 2, true);
  if (bits === 8) return data.getUint8(index);
  return (data.getUint8(Math.floor((index * bits) / 8)) >> ((index * bits) % 8)) & ((1 << bits) - 1);
}

/** Packed elements go into zeroed memory. */
function writeBits(data: DataView, index: number, bits: number, value: number): void {
  if (bits === 32) return data.setUint32(index * 4, value, true);
  if (bits === 16) return data.setUint16(index * 2, value, true);
  if (bits === 8) return data.setUint8(index, value);
  const offset = Math.floor((index * bits) / 8);
  data.setUint8(offset, data.getUint8(offset) | (value << ((index * bits) % 8)));
}

function integerCodec(kind: ElementKind, bits: number): ElementCodec {
  const half = 1n << BigInt(bits - 1);
  // From 32 bits, IREE's tools take either spelling of a bit pattern for any signedness.
  const lowest = kind === "unsigned" && bits < 32 ? 0n : -half;
  const highest = (kind === "signed" && bits < 32 ? half : 2n * half) - 1n;
  const read = (data: DataView, index: number): number | bigint => {
    if (bits === 64)
      return kind === "unsigned" ? data.getBigUint64(index * 8, true) : data.getBigInt64(index * 8, true);
    const raw = readBits(data, index, bits);
    return kind === "unsigned" ? raw : (raw << (32 - bits)) >> (32 - bits);
  };
  return {
    expects: `a whole number from ${lowest} to ${highest}`,
    read,
    format: (data, index) => String(read(data, index)),
    parse(token, data, index) {
      const value = parseIntegerText(token);
      if (value === undefined || value < lowest || value > highest) return false;
      if (bits === 64) data.setBigUint64(index * 8, value, true);
      else writeBits(data, index, bits, Number(BigInt.asUintN(bits, value)));
      return true;
    },
  };
}

/** Without a format, it is f64. */
function floatCodec(format: FloatFormat | undefined, bits: number): ElementCodec {
  const read = (data: DataView, index: number): number => {
    if (!format) return data.getFloat64(index * 8, true);
    return bits === 32 ? data.getFloat32(index * 4, true) : decodeFloat(format, readBits(data, index, bits));
  };
  return {
    expects: "a number",
    read,
    format(data, index) {
      const value = read(data, index);
      // IREE's tools show the sign of a NaN only for the types that C has.
      const isNegativeNan = Number.isNaN(value) && bits >= 32 && data.getInt8(((index + 1) * bits) / 8 - 1) < 0;
      return isNegativeNan ? "-NAN" : formatGeneral(value).toUpperCase();
    },
    parse(token, data, index) {
      const value = parseFloatText(token);
      if (value === undefined) return false;
      const negative = token.startsWith("-");
      const breakTie = (): number => roundingDirection(token, value);
      if (format) writeBits(data, index, bits, encodeFloat(format, negative, Math.abs(value), breakTie));
      else if (Number.isNaN(value)) data.setBigUint64(index * 8, (negative ? 0xfff8n : 0x7ff8n) << 48n, true);
      else data.setFloat64(index * 8, value, true);
      return true;
    },
  };
}

/** An element as the hexadecimal digits of its bytes, in memory order. */
function hexadecimalCodec(bits: number): ElementCodec {
  const size = Math.ceil(bits / 8);
  const bytesAt = (data: DataView, index: number): Buffer =>
    Buffer.from(data.buffer, data.byteOffset + index * size, size);
  return {
    expects: `${2 * size} hexadecimal digits`,
    format: (data, index) => bytesAt(data, index).toString("hex").toUpperCase(),
    parse: (token, data, index) => token.length === 2 * size && bytesAt(data, index).write(token, "hex") === size,
  };
}

function booleanCodec(): ElementCodec {
  const bytes = hexadecimalCodec(8);
  const asByte = (token: string): string => token.replace(/^(0|false)$/i, "00").replace(/^(1|true)$/i, "01");
  return {
    ...bytes,
    expects: "0 or 1",
    read: (data, index) => data.getUint8(index),
    parse: (token, data, index) => bytes.parse(asByte(token), data, index),
  };
}

function complexCodec(bits: number): ElementCodec {
  const bytes = hexadecimalCodec(bits);
  const part = codecOf(`f${bits / 2}`);
  return {
    ...bytes,
    expects: `a number such as 1.5-2j, or ${bytes.expects}`,
    parse(token, data, index) {
      if (bytes.parse(token, data, index)) return true;
      const text = token.replace(/^\((.*)\)$/, "$1");
      const [, real = "0", imaginary] = /^(?:(.*[^e])(?=[+-]))?(.+)[ij]$/i.exec(text) ?? [text, text, "0"];
      return part.parse(real, data, 2 * index) && part.parse(imaginary, data, 2 * index + 1);
    },
  };
}

function makeCodec({ name, kind, bits }: ElementType): ElementCodec {
  switch (kind) {
    case "float":
      return floatCodec(FLOAT_FORMATS[name], bits);
    case "boolean":
      return booleanCodec();
    case "complex":
      return complexCodec(bits);
    case "opaque":
      return hexadecimalCodec(bits);
    default:
      return integerCodec(kind, bits);
  }
}

/** The types of a module's results include opaque ones of any width. */
export function typeNamed(dtype: string): ElementType {
  return /^\*\d+$/.test(dtype) ? elementTypeOfCode(Number(dtype.slice(1))) : elementTypeNamed(dtype);
}

export function codecOf(dtype: string): ElementCodec {
  return makeCodec(typeNamed(dtype));
}
