import { createHash } from "node:crypto";
import { type BigIntStats, createReadStream, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../folders.ts";

/** Smaller files are read every time. */
const REMEMBER_FROM_BYTES = 4 << 20;

export function digestOf(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

export function digestsFolder(): string {
  return join(cacheFolder(), "digests");
}

/** Any write changes a file's ctime, and no program can set that back. */
function stampOf({ size, mtimeNs, ctimeNs }: BigIntStats): string {
  return `${size} ${mtimeNs} ${ctimeNs} `;
}

/** Whether a further write would get a later ctime: file systems round it, some to whole seconds. */
function hasSettled({ ctimeNs, ctimeMs }: BigIntStats): boolean {
  return Date.now() - Number(ctimeMs) > (ctimeNs % 1_000_000_000n === 0n ? 2000 : 20);
}

function recall(note: string, stamp: string): string | undefined {
  try {
    const text = readFileSync(note, "latin1");
    const digest = text.slice(stamp.length);
    return text.startsWith(stamp) && /^[0-9a-f]{64}$/.test(digest) ? digest : undefined;
  } catch {
    return undefined;
  }
}

function remember(note: string, text: string): void {
  try {
    mkdirSync(digestsFolder(), { recursive: true });
    writeFileSync(note, text);
  } catch {
    // A read-only cache works without notes, only more slowly.
  }
}

/** The SHA-256 of a file. A large file is read again only once it has been written to. */
export async function digestFile(path: string): Promise<string> {
  const status = statSync(path, { bigint: true });
  if (status.size < REMEMBER_FROM_BYTES) return digestOf(readFileSync(path));
  const note = join(digestsFolder(), `${status.dev}-${status.ino}`);
  const known = recall(note, stampOf(status));
  if (known) return known;

  const settled = hasSettled(status);
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk as Buffer);
  const digest = hash.digest("hex");
  if (settled) remember(note, stampOf(status) + digest);
  return digest;
}
