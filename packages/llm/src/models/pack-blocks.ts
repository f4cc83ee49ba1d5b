// GGUF's blocks in the layout of the kernel `linearBlocks`, with the same values. Five and six bits take eight there.
import { type BlockFormat, packBlocks, packedBlocksLength } from "@rt/kernels/internal";
import { type BlockType, unpackBlocks } from "./blocks.ts";

export function packedFormatOf({ bits, groupSize, elements, hasOffsets }: BlockType): BlockFormat {
  // A block of one group starts with its scale, in f16.
  const hasHalfScales = groupSize === elements && !hasOffsets;
  return { bits: bits === 4 ? 4 : 8, blockSize: groupSize, hasHalfScales, hasZeros: false, hasOffsets };
}

export function packedLengthOf(type: BlockType, depth: number, columns: number): number {
  return packedBlocksLength(packedFormatOf(type), depth, columns);
}

/** `source` has a row of `depth` weights for each column. */
export function packGgufBlocks(type: BlockType, source: Uint8Array, depth: number): Uint8Array {
  const { bits, blockSize, hasHalfScales, hasOffsets } = packedFormatOf(type);
  const { values, scales, offsets } = unpackBlocks(type, source);
  const middle = 1 << (type.bits - 1);
  const grid = <Data>(data: Data, columnStride: number = depth / blockSize) => ({ data, depthStride: 1, columnStride });
  const halfScales = (): Uint16Array =>
    new Uint16Array(scales.length).map(
      (_, block) => source[block * type.bytes] | (source[block * type.bytes + 1] << 8),
    );
  return packBlocks({
    ...{ bits, blockSize, depth, columns: values.length / depth, shift: (1 << (bits - 1)) - middle },
    codes: grid(values, depth),
    scales: grid(hasHalfScales ? halfScales() : scales),
    offsets: hasOffsets
      ? grid(offsets.map((offset, group) => offset + scales[group] * (middle - type.zeroPoint)))
      : undefined,
  });
}
