import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { invalidArgument } from "@rt/base/internal";
import { digestsFolder } from "./digest.ts";
import { removeFolder } from "./folder.ts";
import { tryLock } from "./lock.ts";

const DEFAULT_LIMIT_MB = 4096;
const DAY_MS = 24 * 3600_000;
const NOTE_LIFETIME_MS = 30 * DAY_MS;

export function cacheLimitBytes(): number {
  const text = process.env.RT_CACHE_LIMIT_MB;
  const megabytes = text ? Number(text) : DEFAULT_LIMIT_MB;
  if (!(megabytes >= 0)) throw invalidArgument("RT_CACHE_LIMIT_MB", "a number of megabytes", text);
  return megabytes * 1e6;
}

interface Usage {
  readonly key: string;
  readonly bytes: number;
  readonly usedAt: number;
}

async function measure(parent: string, key: string): Promise<Usage> {
  const folder = join(parent, key);
  const files = await Promise.all((await readdir(folder)).map((name) => stat(join(folder, name))));
  return { key, bytes: files.reduce((sum, { size }) => sum + size, 0), usedAt: (await stat(folder)).mtimeMs };
}

async function forgetOldDigests(): Promise<void> {
  for (const name of await readdir(digestsFolder())) {
    const path = join(digestsFolder(), name);
    if (Date.now() - (await stat(path)).mtimeMs > NOTE_LIFETIME_MS) await rm(path, { force: true });
  }
}

/** Removes the entries that have gone unused longest, but none in use, until the rest fit in `limit` bytes. */
export async function evict(parent: string, limit: number): Promise<void> {
  const keys = (await readdir(parent)).filter((name) => /^[0-9a-f]+$/.test(name));
  // Another process may remove an entry while it is measured.
  const measured = await Promise.allSettled(keys.map((key) => measure(parent, key)));
  const entries = measured.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  let total = entries.reduce((sum, { bytes }) => sum + bytes, 0);
  for (const { key, bytes, usedAt } of entries.sort((a, b) => a.usedAt - b.usedAt)) {
    if (total <= limit) break;
    const lock = tryLock(join(parent, key), "evict");
    if (!lock) continue;
    // With no locks, only its age shows that an entry is not in use.
    if (lock.enforced || Date.now() - usedAt > DAY_MS) await removeFolder(join(parent, key)).finally(lock.release);
    else lock.release();
    total -= bytes;
  }
  await forgetOldDigests();
}
