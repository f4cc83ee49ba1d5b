// Many models are trained in half precision and exported in f32. Their weights lose nothing in half the bytes, and a step
// with few rows takes as long as its weights take to read.
import { evaluate } from "../evaluate.ts";
import type { Value } from "../graph.ts";

export type HalfType = "f16" | "bf16";

/** Smaller weights stay in a cache anyway. */
const MIN_ELEMENTS = 1 << 16;

const bitsOf = ({ buffer, byteOffset, length }: Float32Array): Int32Array => new Int32Array(buffer, byteOffset, length);

/** The bits in f16 of a finite f32, or -1 where it would be rounded. */
function exactF16(bits: number): number {
  const sign = (bits >>> 16) & 0x8000;
  const exponent = ((bits >> 23) & 255) - 112;
  if (exponent > 0)
    return exponent < 31 && (bits & 0x1fff) === 0 ? sign | (exponent << 10) | ((bits >> 13) & 1023) : -1;
  if ((bits & 0x7fffffff) === 0) return sign;
  const significand = (bits & 0x7fffff) | 0x800000;
  return exponent > -10 && significand << (18 + exponent) === 0 ? sign | (significand >> (14 - exponent)) : -1;
}

const exactBf16 = (bits: number): number => ((bits & 0xffff) === 0 ? bits >>> 16 : -1);

function isExact(type: HalfType, weights: Value): boolean {
  const bits = bitsOf(evaluate(weights) as Float32Array);
  for (let index = 0; index < bits.length; index++) {
    if ((type === "f16" ? exactF16(bits[index]) : exactBf16(bits[index])) < 0) return false;
  }
  return true;
}

/** The constant that the first elements come from. Unlike the weights, it need not be computed. */
function firstSource(value: Value): Value {
  const source = value.node.operands.find(({ dtype, rank }) => dtype === "f32" && rank > 1);
  return source ? firstSource(source) : value;
}

const found = new WeakMap<Value, HalfType | undefined>();

/** The type of 16 bits that holds each element of a constant in f32 exactly, where it is large and there is one. */
export function exactHalfType(weights: Value): HalfType | undefined {
  if (found.has(weights)) return found.get(weights);
  const isLarge = (weights.shape as number[]).reduce((count, each) => count * each, 1) >= MIN_ELEMENTS;
  const source = firstSource(weights);
  const isCandidate =
    isLarge && (source === weights || (source.node.operation.kind === "constant" && exactHalfType(source)));
  const type = isCandidate ? (["bf16", "f16"] as const).find((each) => isExact(each, weights)) : undefined;
  found.set(weights, type);
  return type;
}

/** The bits of elements that the type holds exactly. */
export function narrowed(type: HalfType, elements: Float32Array): Uint16Array {
  const [bits, halves] = [bitsOf(elements), new Uint16Array(elements.length)];
  for (let index = 0; index < bits.length; index++)
    halves[index] = type === "f16" ? exactF16(bits[index]) : exactBf16(bits[index]);
  return halves;
}
