// The index.json of a sharded set, whose "weight_map" gives each tensor's file.
import { isAbsolute } from "node:path";
import { RtError } from "@rt/base";
import { type ByteSource, damaged, readBytes } from "../byte-source.ts";
import { checkLimit, LIMITS } from "../limits.ts";
import { decodeText } from "../text.ts";
import { isRecord, quote } from "./entry.ts";
import { parseJson } from "./safetensors.ts";

export interface ShardIndex {
  readonly format: "index";
  /** The names of tensors by their file's path, which is relative to the index. */
  readonly shards: ReadonlyMap<string, readonly string[]>;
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
