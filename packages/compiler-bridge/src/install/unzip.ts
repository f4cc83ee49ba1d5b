import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import yauzl, { type Entry, type Options, type ZipFile } from "yauzl";
import type { Advance } from "../progress.ts";

const openZip = promisify<string, Options, ZipFile>(yauzl.open);

function listEntries(zip: ZipFile): Promise<Entry[]> {
  const entries: Entry[] = [];
  return new Promise((resolve, reject) => {
    zip.on("entry", (entry: Entry) => entries.push(entry));
    zip.on("end", () => resolve(entries.filter(({ fileName }) => !fileName.endsWith("/"))));
    zip.on("error", reject);
  });
}

/** Unpacks `archive` into `folder`, and returns the size of each file. yauzl refuses names that leave the folder. */
export async function unzip(
  archive: string,
  folder: string,
  advance: Advance,
  signal?: AbortSignal,
): Promise<Record<string, number>> {
  const zip = await openZip(archive, { autoClose: false });
  try {
    const entries = await listEntries(zip);
    const total = entries.reduce((sum, entry) => sum + entry.uncompressedSize, 0);
    let done = 0;
    for (const entry of entries) {
      const path = join(folder, entry.fileName);
      await mkdir(dirname(path), { recursive: true });
      const executable = ((entry.externalFileAttributes >>> 16) & 0o111) !== 0;
      const content = await promisify(zip.openReadStream.bind(zip))(entry);
      const file = createWriteStream(path, { mode: executable ? 0o755 : 0o644, highWaterMark: 1 << 20 });
      const written = pipeline(content, file, { signal });
      content.on("data", (chunk: Buffer) => advance((done += chunk.length), total));
      await written;
    }
    return Object.fromEntries(entries.map((entry) => [entry.fileName, entry.uncompressedSize]));
  } finally {
    zip.close();
  }
}
