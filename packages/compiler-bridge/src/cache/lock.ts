// Locks that the kernel releases when their process ends, whatever its container or pid. Each is a byte of one empty file.
import { createHash } from "node:crypto";
import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { constants } from "node:os";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { bridgeAddon } from "../embedded/addon.ts";
import { cacheFolder } from "../folders.ts";
import { runStep, type WorkOptions } from "../progress.ts";

const POLL_MS = 100;

/** One process builds a folder at a time. Any number use it, or else one evicts it. */
export type Purpose = "build" | "use" | "evict";

export interface Lock {
  /** False on a file system that has no locks. Work may then be done twice, and stays safe, as it appears by a rename. */
  readonly enforced: boolean;
  /** Call it once. */
  release(): void;
}

/** Containers may mount one cache at different paths, so only the path within it counts. */
function byteFor(folder: string, purpose: Purpose): number {
  const digest = createHash("sha256").update(relative(cacheFolder(), folder)).digest();
  return 2 * digest.readUIntLE(0, 6) + (purpose === "build" ? 0 : 1);
}

/** Locks a folder of the cache, which need not exist. Undefined where another holds the lock. */
export function tryLock(folder: string, purpose: Purpose): Lock | undefined {
  const addon = bridgeAddon();
  const path = join(cacheFolder(), "locks");
  mkdirSync(cacheFolder(), { recursive: true });
  const descriptor = openSync(path, purpose !== "use" ? "a" : existsSync(path) ? "r" : "a+");
  const errno = addon.tryLockByte(descriptor, byteFor(folder, purpose), purpose !== "use");
  if (errno !== constants.errno.EAGAIN) return { enforced: errno === 0, release: () => closeSync(descriptor) };
  closeSync(descriptor);
  return undefined;
}

export async function waitForLock(folder: string, purpose: Purpose, options: WorkOptions): Promise<Lock> {
  async function wait(): Promise<Lock> {
    for (;;) {
      await sleep(POLL_MS, undefined, { signal: options.signal });
      const lock = tryLock(folder, purpose);
      if (lock) return lock;
    }
  }
  return tryLock(folder, purpose) ?? runStep("Waiting for another process that does the same work", options, wait);
}
