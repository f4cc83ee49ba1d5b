// GGUF's quantized types. Each is small whole numbers, in groups that share a scale and perhaps an offset.
import { readerOf } from "@rt/graph/internal";

/** A weight is `scale * (value - zeroPoint) + offset`. */
export interface Groups {
  readonly values: Uint8Array;
  readonly scales: Float32Array;
  readonly offsets: Float32Array;
}

export interface BlockType {
  /** Of one block, as it is stored. */
  readonly elements: number;
  readonly bytes: number;
  readonly bits: number;
  readonly groupSize: number;
  readonly zeroPoint: number;
  readonly hasOffsets: boolean;
  /** Reads the block that starts at `from`, whose first group has the number `group`. */
  unpack(source: Uint8Array, from: number, target: Groups, group: number): void;
}

let halves: Float32Array | undefined;

function halfAt(source: Uint8Array, at: number): number {
  if (!halves) {
    const read = readerOf(
      "f16",
      new Uint16Array(1 << 16).map((_, bits) => bits),
    );
    halves = new Float32Array(1 << 16).map((_, bits) => read(bits) as number);
  }
  return halves[source[at] | (source[at + 1] << 8)];
}

/** A scale, perhaps an offset, perhaps 32 fifth bits, and 16 bytes with the first half in their low nibbles. */
function smallBlock(bits: 4 | 5, hasOffsets: boolean): BlockType {
  const highAt = hasOffsets ? 4 : 2;
  const lowAt = highAt + (bits === 5 ? 4 : 0);
  return {
    ...{
      elements: 32,
      bytes: lowAt + 16,
      bits,
      groupSize: 32,
      zeroPoint: hasOffsets ? 0 : 1 << (bits - 1),
      hasOffsets,
    },
    unpack(source, from, { values, scales, offsets }, group) {
      scales[group] = halfAt(source, from);
      if (hasOffsets) offsets[group] = halfAt(source, from + 2);
      for (let i = 0, to = 32 * group; i < 16; i++) {
        values[to + i] = source[from + lowAt + i] & 15;
        values[to + i + 16] = source[from + lowAt + i] >> 4;
      }
      if (bits === 4) return;
      for (let i = 0; i < 32; i++) values[32 * group + i] |= ((source[from + highAt + (i >> 3)] >> (i & 7)) & 1) << 4;
    },
  };
}

/** Two factors, twelve bytes with six bits for each group's scale and minimum, perhaps the fifth bits, and the nibbles. */
function superBlock(bits: 4 | 5): BlockType {
  const lowAt = bits === 5 ? 48 : 16;
  return {
    ...{ elements: 256, bytes: lowAt + 128, bits, groupSize: 32, zeroPoint: 0, hasOffsets: true },
    unpack(source, from, { values, scales, offsets }, first) {
      for (let group = 0; group < 8; group++) {
        const at = from + 4 + (group & 3);
        const scale = group < 4 ? source[at] & 63 : (source[at + 8] & 15) | ((source[at] >> 6) << 4);
        const least = group < 4 ? source[at + 4] & 63 : (source[at + 8] >> 4) | ((source[at + 4] >> 6) << 4);
        scales[first + group] = halfAt(source, from) * scale;
        offsets[first + group] = -halfAt(source, from + 2) * least;
        for (let i = 0, to = 32 * (first + group); i < 32; i++) {
          const low = (source[from + lowAt + 32 * (group >> 1) + i] >> (4 * (group & 1))) & 15;
          values[to + i] = bits === 5 ? low | (((source[from + 16 + i] >> group) & 1) << 4) : low;
        }
      }
    },
  };
}

const Q8_0: BlockType = {
  ...{ elements: 32, bytes: 34, bits: 8, groupSize: 32, zeroPoint: 128, hasOffsets: false },
  unpack(source, from, { values, scales }, group) {
    scales[group] = halfAt(source, from);
    for (let i = 0; i < 32; i++) values[32 * group + i] = source[from + 2 + i] ^ 128;
  },
};

/** 128 bytes of nibbles, 64 of pairs of high bits, a signed byte for each group's scale, and a factor. */
const Q6_K: BlockType = {
  ...{ elements: 256, bytes: 210, bits: 6, groupSize: 16, zeroPoint: 32, hasOffsets: false },
  unpack(source, from, { values, scales }, first) {
    for (let group = 0; group < 16; group++) {
      scales[first + group] = halfAt(source, from + 208) * ((source[from + 192 + group] << 24) >> 24);
    }
    for (let at = 0; at < 256; at++) {
      const low = source[from + 64 * (at >> 7) + (at & 63)] >> (4 * ((at >> 6) & 1));
      const high = source[from + 128 + 32 * (at >> 7) + (at & 31)] >> (2 * ((at >> 5) & 3));
      values[16 * first + at] = (low & 15) | ((high & 3) << 4);
    }
  },
};

export const BLOCK_TYPES: Readonly<Record<string, BlockType | undefined>> = {
  Q8_0,
  Q4_0: smallBlock(4, false),
  Q4_1: smallBlock(4, true),
  Q5_0: smallBlock(5, false),
  Q5_1: smallBlock(5, true),
  Q4_K: superBlock(4),
  Q5_K: superBlock(5),
  Q6_K,
};

export function unpackBlocks(type: BlockType, source: Uint8Array): Groups {
  const [blocks, perBlock] = [source.length / type.bytes, type.elements / type.groupSize];
  const target = {
    values: new Uint8Array(blocks * type.elements),
    scales: new Float32Array(blocks * perBlock),
    offsets: new Float32Array(blocks * perBlock),
  };
  for (let block = 0; block < blocks; block++) type.unpack(source, block * type.bytes, target, block * perBlock);
  return target;
}

export function dequantize(type: BlockType, source: Uint8Array, target: Float32Array): Float32Array {
  const { values, scales, offsets } = unpackBlocks(type, source);
  for (let group = 0, at = 0; group < scales.length; group++) {
    for (const end = at + type.groupSize; at < end; at++) {
      target[at] = scales[group] * (values[at] - type.zeroPoint) + offsets[group];
    }
  }
  return target;
}
