import { existsSync, type Stats } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { homedir, hostname } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { abortError, toRtError } from "@rt/base/internal";
import { runStep, type WorkOptions } from "./progress.ts";

/** Both src/ and dist/ lie directly in it. */
export const PACKAGE_FOLDER: string = join(import.meta.dirname, "..");

const HEARTBEAT_MS = 2_000;
const STALE_LOCK_MS = 60_000;
const ABANDONED_MS = 24 * 3600_000;

/** Where downloads and compiled modules are kept: RT_CACHE_DIR, or else `rt` in the user's cache folder. */
export function cacheFolder(): string {
  const { RT_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return resolve(RT_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "rt"));
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal);
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

async function isStale(lock: string): Promise<boolean> {
  try {
    const [host, pid] = (await readFile(lock, "utf8")).split(" ");
    if (host === hostname() && Number(pid) > 0 && !isRunning(Number(pid))) return true;
    return Date.now() - (await stat(lock)).mtimeMs > STALE_LOCK_MS;
  } catch {
    return false;
  }
}

async function tryLock(lock: string): Promise<boolean> {
  if (await isStale(lock)) await rm(lock, { force: true });
  try {
    await writeFile(lock, `${hostname()} ${process.pid}`, { flag: "wx" });
    return true;
  } catch (error) {
    if (errorCode(error) === "EEXIST") return false;
    throw error;
  }
}

/** The lock only saves doing work twice. Results are safe without it, as they appear by a rename. */
async function withLock(lock: string, options: WorkOptions, work: () => Promise<void>): Promise<void> {
  if (!(await tryLock(lock))) {
    await runStep("Waiting for another process that does the same work", options, async () => {
      while (!(await tryLock(lock))) await sleep(100, undefined, { signal: options.signal });
    });
  }
  const heartbeat = setInterval(() => void utimes(lock, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS).unref();
  try {
    await work();
  } finally {
    clearInterval(heartbeat);
    await rm(lock, { force: true });
  }
}

/** Goes in the name of what lasts only as long as this process, so that others can tell when it is left over. */
export const OWNER: string = `@${hostname()}@${process.pid}@`;

/** A process of another machine cannot be asked, so there only age counts. */
export function isAbandoned(name: string, status: Stats | undefined): boolean {
  const [, host, pid] = /@(.*)@(\d+)@/.exec(name) ?? [];
  if (!pid || !status) return false;
  return host === hostname() ? !isRunning(Number(pid)) : Date.now() - status.mtimeMs > ABANDONED_MS;
}

async function makePartial(path: string): Promise<string> {
  // Not mkdtemp, whose folders other users of a shared cache could not read.
  const partial = `${path}.partial${OWNER}${Math.random().toString(36).slice(2)}`;
  await mkdir(partial);
  return partial;
}

/** Removes what killed processes left in `parent`. */
async function removeAbandoned(parent: string): Promise<void> {
  for (const name of (await readdir(parent)).filter((name) => name.includes("@"))) {
    const path = join(parent, name);
    const status = await stat(path).catch(() => undefined);
    if (isAbandoned(name, status)) await rm(path, { recursive: true, force: true }).catch(() => {});
  }
}

/** Removes a folder so that no other process sees a part of it. */
export async function removeFolder(path: string): Promise<void> {
  if (!existsSync(path)) return;
  const doomed = await makePartial(path);
  await rename(path, join(doomed, basename(path))).catch((error: unknown) => {
    if (errorCode(error) !== "ENOENT") throw error;
  });
  await rm(doomed, { recursive: true, force: true });
}

export interface FolderRecipe {
  isComplete(folder: string): boolean | Promise<boolean>;
  /** Fills an empty folder, which is renamed afterwards. */
  fill(folder: string): Promise<void>;
}

async function rebuild(path: string, recipe: FolderRecipe): Promise<void> {
  await removeFolder(path);
  await removeAbandoned(dirname(path));
  const partial = await makePartial(path);
  try {
    await recipe.fill(partial);
    await rename(partial, path).catch(async (error: unknown) => {
      if (!(await recipe.isComplete(path))) throw error;
    });
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

/** Makes a folder of the cache where it is missing or damaged: whole or not at all, and once among processes. */
export async function ensureFolder(path: string, recipe: FolderRecipe, options: WorkOptions): Promise<void> {
  throwIfAborted(options.signal);
  if (await recipe.isComplete(path)) return;
  try {
    await mkdir(dirname(path), { recursive: true });
    await withLock(`${path}.lock`, options, async () => {
      if (!(await recipe.isComplete(path))) await rebuild(path, recipe);
    });
  } catch (error) {
    throwIfAborted(options.signal);
    if (!(error instanceof Error && "syscall" in error)) throw toRtError(error);
    throw toRtError(error).withContext(`while filling ${path}; RT_CACHE_DIR chooses another place for rt's cache`);
  }
}
