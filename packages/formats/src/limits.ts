import { RtError } from "@rt/base";

/** What a file may claim. Each is far above what real files hold, and is checked before any work depends on it. */
export const LIMITS = {
  /** Dimensions of a tensor. */
  rank: 64,
  /** Bytes of a .npy header. */
  npyHeaderBytes: 1_048_576,
  /** Bytes of a .npy array, or of one read of a parameter: the most that a typed array holds on Node 20. */
  arrayBytes: 4_294_967_296,
  /** Parameters in one file. */
  parameters: 1_000_000,
  /** Bytes of a parameter's name. */
  nameBytes: 65_536,
  /** Bytes of a .safetensors header, which that format limits too, and of an index.json. */
  jsonBytes: 100_000_000,
  /** Bytes of the tables, names and metadata of an .irpa or .gguf file. */
  indexBytes: 268_435_456,
  /** Archives linked in one .irpa file, and shards of one set. */
  parts: 65_536,
  /** Arrays within arrays in .gguf metadata. */
  nesting: 16,
} as const;

export function checkLimit(what: string, value: number, limit: number): number {
  if (value <= limit) return value;
  throw new RtError("RESOURCE_EXHAUSTED", `${what} is ${value}, but the limit is ${limit}; the file may be damaged`);
}
