import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder, isAbandoned, OWNER } from "../folders.ts";

function leasesFolder(): string {
  return join(cacheFolder(), "leases");
}

/** The keys of the entries that some process is using. Forgets the leases of processes that have ended. */
export function leasedKeys(): Set<string> {
  const keys = new Set<string>();
  for (const name of readdirSync(leasesFolder())) {
    const path = join(leasesFolder(), name);
    if (isAbandoned(name, statSync(path, { throwIfNoEntry: false }))) rmSync(path, { force: true });
    else keys.add(name.split("@")[0]);
  }
  return keys;
}

/** Keeps every process from evicting an entry, until the returned function is called or this process ends. */
export function takeLease(key: string): () => void {
  const path = join(leasesFolder(), `${key}${OWNER}${randomUUID()}`);
  const attempt = (work: () => void): void => {
    try {
      work();
    } catch {
      // Nothing is evicted from a cache that cannot be written to.
    }
  };
  attempt(() => {
    mkdirSync(leasesFolder(), { recursive: true });
    writeFileSync(path, "");
    leasedKeys();
  });
  return () => attempt(() => rmSync(path));
}
