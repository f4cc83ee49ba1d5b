import { elementBits } from "../element-bits.ts";

export interface GgufType {
  readonly id: number;
  readonly dtype: string;
  /** Quantized types store elements in blocks. */
  readonly blockElements: number;
  readonly blockBytes: number;
}

const TYPES: readonly GgufType[] = (
  [
    [0, "f32", 1, 4],
    [1, "f16", 1, 2],
    [2, "Q4_0", 32, 18],
    [3, "Q4_1", 32, 20],
    [6, "Q5_0", 32, 22],
    [7, "Q5_1", 32, 24],
    [8, "Q8_0", 32, 34],
    [9, "Q8_1", 32, 36],
    [10, "Q2_K", 256, 84],
    [11, "Q3_K", 256, 110],
    [12, "Q4_K", 256, 144],
    [13, "Q5_K", 256, 176],
    [14, "Q6_K", 256, 210],
    [15, "Q8_K", 256, 292],
    [16, "IQ2_XXS", 256, 66],
    [17, "IQ2_XS", 256, 74],
    [18, "IQ3_XXS", 256, 98],
    [19, "IQ1_S", 256, 50],
    [20, "IQ4_NL", 32, 18],
    [21, "IQ3_S", 256, 110],
    [22, "IQ2_S", 256, 82],
    [23, "IQ4_XS", 256, 136],
    [24, "si8", 1, 1],
    [25, "si16", 1, 2],
    [26, "si32", 1, 4],
    [27, "si64", 1, 8],
    [28, "f64", 1, 8],
    [29, "IQ1_M", 256, 56],
    [30, "bf16", 1, 2],
    [34, "TQ1_0", 256, 54],
    [35, "TQ2_0", 256, 66],
    [39, "MXFP4", 32, 17],
    [40, "NVFP4", 64, 36],
    [41, "Q1_0", 128, 18],
    [42, "Q2_0", 64, 18],
  ] as const
).map(([id, dtype, blockElements, blockBytes]) => ({ id, dtype, blockElements, blockBytes }));

const BY_ID = new Map(TYPES.map((type) => [type.id, type]));
const BY_NAME = new Map(TYPES.map((type) => [type.dtype, type]));

export function ggufTypeOfId(id: number): GgufType | undefined {
  return BY_ID.get(id);
}

export function ggufTypeNamed(dtype: string): GgufType | undefined {
  return BY_NAME.get(/^i\d/.test(dtype) ? `s${dtype}` : dtype);
}

/** A type that is newer than rt's tables is named by its format and its code there, as in `gguf:43`. */
export function unknownTypeCode(format: string, dtype: string | undefined): string | undefined {
  return dtype?.startsWith(`${format}:`) ? dtype.slice(format.length + 1) : undefined;
}

/** The size of `count` elements of an element type or a block type. An unknown type has whatever size is `stored`. */
export function byteLengthOf(dtype: string, count: number, stored: number): number | undefined {
  if (/^(gguf:\d{1,10}|safetensors:.+)$/.test(dtype)) return stored;
  const bits = elementBits(dtype);
  if (bits !== undefined) return Math.ceil((count * bits) / 8);
  const type = BY_NAME.get(dtype);
  return type && (count / type.blockElements) * type.blockBytes;
}
