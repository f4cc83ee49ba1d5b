// The index.json of a sharded set, whose "weight_map" gives each tensor's file.
import { isAbsolute } from "node:path";
import { RtError } from "@rt/base";
import { type ByteSource, damaged, readBytes } from "../byte-source.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import { isRecord, quote } from "./entry.ts";
import { parseJson } from "./safetensors.ts";

export interface ShardIndex {
  readonly format: "index";
  /** The names of tensors by their file's path, which is relative to the index. */
  readonly shards: ReadonlyMap<string, readonly string[]>;
}

/** Editors add byte order marks, and PowerShell saves UTF-16. */
function decodeText(bytes: Buffer): string {
  const bigEndian = (bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1] !== 0);
  const littleEndian = (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0);
  const even = bytes.subarray(0, bytes.length - (bytes.length % 2));
  const utf16 = bigEndian ? Buffer.from(even).swap16() : littleEndian ? even : undefined;
  return (utf16?.toString("utf16le") ?? bytes.toString()).replace(/^\ufeff/, "");
}

export function looksLikeShardIndex(head: Buffer): boolean {
  return /^\s*\{/.test(decodeText(head));
}

function checkShardPath(name: string, path: unknown): string {
  if (typeof path !== "string" || path === "" || path.includes("\0")) {
    throw damaged(`its weight_map has no file's name for ${quote(name)}`);
  }
  const portable = path.replaceAll("\\", "/");
  if (!isAbsolute(portable) && !portable.split("/").includes("..")) return portable;
  throw new RtError("INVALID_ARGUMENT", `the shard ${quote(path)} is outside the index's folder; name it directly`);
}

export function readShardIndex(source: ByteSource): ShardIndex {
  checkLimit("the index's size in bytes", source.size, LIMITS.jsonBytes);
  const index = parseJson(decodeText(readBytes(source, 0, source.size, "the index")), "it");
  if (!isRecord(index) || !isRecord(index.weight_map)) {
    throw new RtError("INVALID_ARGUMENT", 'expected the index of a sharded set, but got JSON with no "weight_map"');
  }
  const shards = new Map<string, string[]>();
  for (const [name, file] of Object.entries(index.weight_map)) {
    const path = checkShardPath(name, file);
    const names = shards.get(path) ?? [];
    shards.set(path, names);
    names.push(name);
  }
  checkLimit("the number of shards", shards.size, LIMITS.parts);
  return { format: "index", shards };
}
