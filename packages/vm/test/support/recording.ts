// Programs that append values to a list of i64 and return it, so that one run of IREE's VM answers many questions.
import type { ScalarType } from "../../src/index.ts";
import { const64, type Line, ref } from "./encode.ts";

/** Recording uses ref register 7 and the slots from 26. */
export const LOG: number = ref(7);
const [INDEX, LENGTH, ONE, WIDE] = [26, 27, 28, 30];

export const START_LOG: readonly Line[] = [
  ["const.i32", 1, ONE],
  ["list.alloc", "i64", ONE, LOG],
];
export const RETURN_LOG: Line = ["return", [LOG]];

/** Appends the bits of a scalar register. */
export function record(register: number, type: ScalarType = "i32"): Line[] {
  const isWide = type === "i64" || type === "f64";
  return [
    ["const.i32", 1, ONE],
    ["list.size", LOG, INDEX],
    ["add.i32", INDEX, ONE, LENGTH],
    ["list.resize", LOG, LENGTH],
    ...(isWide ? [] : [["ext.i32.i64.s", register, WIDE] as const]),
    ["list.set.i64", LOG, INDEX, isWide ? register : WIDE],
  ];
}

export function constant(type: ScalarType, bits: bigint, register: number): Line {
  if (type === "i64" || type === "f64") return const64(bits, register, type);
  return [`const.${type}`, Number(BigInt.asIntN(32, bits)), register];
}

export function bitsOf(type: "f32" | "f64", value: number): bigint {
  if (type === "f32") return BigInt(new Int32Array(Float32Array.of(value).buffer)[0]);
  return new BigInt64Array(Float64Array.of(value).buffer)[0];
}

export function floatOf(type: "f32" | "f64", bits: bigint): number {
  const { buffer } = BigInt64Array.of(bits);
  return type === "f32" ? new Float32Array(buffer)[0] : new Float64Array(buffer)[0];
}

const INTEGERS = [
  0n,
  1n,
  -1n,
  2n,
  -7n,
  31n,
  32n,
  33n,
  63n,
  64n,
  200n,
  0x8001n,
  2n ** 31n - 1n,
  -(2n ** 31n),
  0x12345679n,
];
// The last two are just past a tie between two f32 values, which rounding to a double first would hide.
const LONGS = [2n ** 31n, 2n ** 32n - 1n, 2n ** 32n, 2n ** 52n - 1n, -(2n ** 52n), 2n ** 53n + 1n, 2n ** 63n - 1n];
const FALSE_TIES = [2n ** 60n + 2n ** 36n + 1n, -(2n ** 60n + 2n ** 36n + 1n)];
const FLOATS = [0, -0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 1.2, 1.3, 3, -7.75, 100, Infinity, -Infinity, NaN];
const LARGE = [16777217, 2 ** 31, -(2 ** 31), 3e9, 2 ** 32, 2 ** 63, -(2 ** 63), 1.5e19, 2 ** 64];

export const SIGNALLING_NANS: readonly bigint[] = [0x7f800001n, 0x7ff0000000000001n];

/** The bits of the values at which operations go wrong. */
export const EDGES: Readonly<Record<ScalarType, readonly bigint[]>> = {
  i32: INTEGERS,
  i64: [...INTEGERS, ...LONGS, ...FALSE_TIES, -(2n ** 63n), -0x123456789abcdef1n],
  // A signalling NaN, the smallest value, the largest, and the one just below 0.5.
  f32: [
    ...[...FLOATS, ...LARGE].map((value) => bitsOf("f32", value)),
    SIGNALLING_NANS[0],
    1n,
    0x7f7fffffn,
    0x3effffffn,
  ],
  f64: [
    ...[...FLOATS, ...LARGE, Number.MIN_VALUE, Number.MAX_VALUE, 0.49999999999999994].map((value) =>
      bitsOf("f64", value),
    ),
    SIGNALLING_NANS[1],
  ],
};
