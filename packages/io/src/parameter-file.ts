import { dirname, join, resolve } from "node:path";
import { RtError } from "@rt/base";
import { NativeBytes, Shared, toRtError } from "@rt/base/internal";
import {
  damaged,
  expandSplat,
  type FileEntry,
  type FileIndex,
  quote,
  readIndex,
  type ShardIndex,
} from "@rt/formats/internal";
import { WritableFile } from "./writable-file.ts";

/** An open file and what it holds. */
export class ParameterFile extends Shared {
  readonly path: string;
  readonly index: FileIndex;
  /** Set where the user has allowed writes. */
  readonly writable: WritableFile | undefined;
  /** The file's mapping. It is read with `readInto`, which makes none of its pages resident. */
  content: NativeBytes;

  /** The caller retains `content` for it, and it releases that reference when it is destroyed. */
  constructor(path: string, content: NativeBytes, index: FileIndex, writable: WritableFile | undefined) {
    super();
    this.path = path;
    this.content = content;
    this.index = index;
    this.writable = writable;
  }

  /** The range must lie within the entry. */
  read(entry: FileEntry, offset: number, length: number): Uint8Array {
    if (entry.splat) return expandSplat(entry.splat, offset, length);
    const bytes = new Uint8Array(length);
    this.readInto(entry, offset, bytes);
    return bytes;
  }

  readInto(entry: FileEntry, offset: number, target: Uint8Array): void {
    if (entry.splat) target.set(expandSplat(entry.splat, offset, target.length));
    else if (target.length > 0) this.content.readInto(target, entry.offset + offset);
  }

  /** Swaps in the mapping of a rewritten file with the same index, and owns it. Buffers over the old mapping keep that alive. */
  replaceContent(content: NativeBytes): void {
    this.content.release();
    this.content = content;
  }

  protected override destroy(): void {
    this.content.release();
  }
}

function openFile(path: string, writable: boolean): ParameterFile | ShardIndex {
  const content = NativeBytes.mapFile(path, { readOnly: true });
  try {
    const index = readIndex({ size: content.byteLength, readInto: (target, at) => content.readInto(target, at) });
    if (index.format === "index") return index;
    const target = writable ? new WritableFile(resolve(path)) : undefined;
    return new ParameterFile(path, content.retain(), index, target);
  } catch (error) {
    throw toRtError(error).withContext(`while reading ${path}`);
  } finally {
    content.release();
  }
}

/** Gets a file that it now owns, and the entries of it that come before any others of their names. */
export type FileSink = (file: ParameterFile, entries: readonly FileEntry[]) => void;

function openShard(path: string, names: readonly string[], writable: boolean, sink: FileSink): ParameterFile {
  const file = openFile(path, writable);
  if (!(file instanceof ParameterFile)) throw damaged(`the shard ${path} is itself an index`);
  const listed = new Set(names);
  const entries = file.index.entries.filter((entry) => listed.delete(entry.name));
  sink(file, entries);
  const [missing] = listed;
  if (missing === undefined) return file;
  throw new RtError("DATA_LOSS", `the index puts ${quote(missing)} in ${path}, which has no such tensor`);
}

/** Opens a file, or each shard of a set, and hands each to `sink`. Gives them in order. */
export function openFiles(path: string, writable: boolean, sink: FileSink): ParameterFile[] {
  const opened = openFile(path, writable);
  if (opened instanceof ParameterFile) {
    sink(opened, []);
    return [opened];
  }
  try {
    return [...opened.shards].map(([shard, names]) => openShard(join(dirname(path), shard), names, writable, sink));
  } catch (error) {
    throw toRtError(error).withContext(`while opening the shards of ${path}`);
  }
}
