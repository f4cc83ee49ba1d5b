// Folders of the cache appear and go whole, by a rename to or from a draft beside them.
import { randomUUID } from "node:crypto";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { toRtError } from "@rt/base/internal";
import { CACHE_ADVICE } from "../folders.ts";
import { throwIfAborted, type WorkOptions } from "../progress.ts";
import { tryLock, waitForLock } from "./lock.ts";

const DRAFT = ".draft-";

export interface FolderRecipe {
  isComplete(folder: string): boolean | Promise<boolean>;
  /** Fills an empty folder, which is renamed afterwards. */
  fill(folder: string): Promise<void>;
}

/** Removes the drafts that killed processes left in `parent`: those of the folders that nobody else is building. */
async function removeAbandoned(parent: string, locked: string | undefined): Promise<void> {
  for (const name of (await readdir(parent)).filter((name) => name.includes(DRAFT))) {
    const folder = join(parent, name.slice(0, name.lastIndexOf(DRAFT)));
    const lock = tryLock(folder, "build");
    if (lock?.enforced || folder === locked) await rm(join(parent, name), { recursive: true }).catch(() => {});
    lock?.release();
  }
}

/** Removes a folder so that no other process sees a part of it. */
export async function removeFolder(path: string): Promise<void> {
  const doomed = path + DRAFT + randomUUID();
  await rename(path, doomed).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  await rm(doomed, { recursive: true, force: true });
}

async function rebuild(path: string, recipe: FolderRecipe): Promise<void> {
  await removeFolder(path);
  // Not mkdtemp, whose folders other users of a shared cache could not read.
  const draft = path + DRAFT + randomUUID();
  await mkdir(draft);
  try {
    await recipe.fill(draft);
    await rename(draft, path).catch(async (error: unknown) => {
      if (!(await recipe.isComplete(path))) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** Makes a folder of the cache where it is missing or damaged: whole or not at all, and once among processes. */
export async function ensureFolder(path: string, recipe: FolderRecipe, options: WorkOptions): Promise<void> {
  throwIfAborted(options.signal);
  if (await recipe.isComplete(path)) return;
  try {
    await mkdir(dirname(path), { recursive: true });
    const lock = await waitForLock(path, "build", options);
    try {
      if (await recipe.isComplete(path)) return;
      await removeAbandoned(dirname(path), lock.enforced ? path : undefined);
      await rebuild(path, recipe);
    } finally {
      lock.release();
    }
  } catch (error) {
    throwIfAborted(options.signal);
    if (!(error instanceof Error && "syscall" in error)) throw toRtError(error);
    throw toRtError(error).withContext(`while filling ${path}; ${CACHE_ADVICE}`);
  }
}
