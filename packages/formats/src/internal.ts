// For rt's own packages alone.
export { damaged, readBytes, readHead, toPath, withFile, writeBytes } from "./byte-source.ts";
export { LIMITS } from "./limits.ts";
export { expandSplat, type FileEntry, isRecord, MAPPABLE_ALIGNMENT, quote } from "./parameters/entry.ts";
export { readGgufMetadata } from "./parameters/gguf-metadata.ts";
export type { ShardIndex } from "./parameters/shard-index.ts";
export { type FileIndex, FORMAT_NAMES, formatOf, listFormats, readIndex } from "./parameters/table.ts";
export { decodeText, hasByteOrderMark } from "./text.ts";
