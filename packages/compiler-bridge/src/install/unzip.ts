import { createReadStream, createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createInflateRaw } from "node:zlib";
import yauzl, { type Entry } from "yauzl";
import type { Advance } from "../progress.ts";

const CHUNK = 4 << 20;

/** Unpacks `archive` into `folder`, and returns the size of each file. yauzl refuses names that leave the folder. */
export async function unzip(
  archive: string,
  folder: string,
  advance: Advance,
  signal?: AbortSignal,
): Promise<Record<string, number>> {
  const zip = await yauzl.openPromise(archive, { autoClose: false });
  try {
    const entries: Entry[] = [];
    for await (const entry of zip.eachEntry()) if (!entry.fileName.endsWith("/")) entries.push(entry);
    const total = entries.reduce((sum, entry) => sum + entry.uncompressedSize, 0);
    let done = 0;
    for (const entry of entries) {
      const path = join(folder, entry.fileName);
      await mkdir(dirname(path), { recursive: true });
      const executable = ((entry.externalFileAttributes >>> 16) & 0o111) !== 0;
      const { fileDataStart: start } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
      const end = start + entry.compressedSize - 1;
      const stored = end < start ? Readable.from([]) : createReadStream(archive, { start, end, highWaterMark: CHUNK });
      // yauzl's own streams move 16 KB at a time, which is slow for a library of 330 MB.
      const content = entry.compressionMethod === 0 ? new PassThrough() : createInflateRaw({ chunkSize: CHUNK });
      const file = createWriteStream(path, { mode: executable ? 0o755 : 0o644, highWaterMark: CHUNK });
      const written = pipeline(stored, content, file, { signal });
      content.on("data", (chunk: Buffer) => advance((done += chunk.length), total));
      await written;
    }
    return Object.fromEntries(entries.map((entry) => [entry.fileName, entry.uncompressedSize]));
  } finally {
    zip.close();
  }
}
