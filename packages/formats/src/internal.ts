// For rt's own packages alone.
export {
  alignUp,
  type ByteSource,
  checkWithin,
  damaged,
  memorySource,
  readBytes,
  readHead,
  toPath,
  withFile,
  writeBytes,
  wrongContent,
} from "./byte-source.ts";
export { elementBits } from "./element-bits.ts";
export { checkLimit, LIMITS } from "./limits.ts";
export { expandSplat, type FileEntry, isRecord, MAPPABLE_ALIGNMENT, quote } from "./parameters/entry.ts";
export type { ShardIndex } from "./parameters/shard-index.ts";
export { type FileIndex, FORMAT_NAMES, formatOf, listFormats, readIndex } from "./parameters/table.ts";
export { decodeText, hasByteOrderMark } from "./text.ts";
