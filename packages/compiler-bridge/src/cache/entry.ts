import { readFileSync } from "node:fs";
import { readdir, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheFolder } from "../folders.ts";
import type { WorkOptions } from "../progress.ts";
import { digestFile, digestOf } from "./digest.ts";
import { cacheLimitBytes, evict } from "./evict.ts";
import { ensureFolder } from "./folder.ts";
import { takeLease } from "./leases.ts";

const MANIFEST = "manifest";
const FORMAT = 1;

interface Manifest<Details> {
  readonly digests: Record<string, string>;
  readonly details: Details;
}

/** A folder of the cache, checked, and safe from eviction until it is released. */
export interface Entry<Details> {
  readonly folder: string;
  readonly details: Details;
  /** Whether it was there already. */
  readonly cached: boolean;
  release(): void;
}

export interface EntryRecipe<Details> {
  /** All that the content depends on, as JSON. */
  readonly inputs: unknown;
  /** Writes files to an empty folder, and returns what else is worth keeping, as JSON. */
  build(folder: string): Promise<Details>;
}

/** Undefined where the entry is missing or damaged. A manifest starts with the digest of its own rest. */
async function readChecked<Details>(folder: string): Promise<Manifest<Details> | undefined> {
  try {
    const [digest, text] = readFileSync(join(folder, MANIFEST), "utf8").split("\n");
    if (digestOf(text) !== digest) return undefined;
    const manifest = JSON.parse(text) as Manifest<Details>;
    for (const [name, expected] of Object.entries(manifest.digests)) {
      if ((await digestFile(join(folder, name))) !== expected) return undefined;
    }
    return manifest;
  } catch {
    return undefined;
  }
}

async function writeManifest<Details>(folder: string, details: Details): Promise<Manifest<Details>> {
  const digests: Record<string, string> = {};
  for (const name of await readdir(folder)) digests[name] = await digestFile(join(folder, name));
  const text = JSON.stringify({ digests, details });
  await writeFile(join(folder, MANIFEST), `${digestOf(text)}\n${text}\n`);
  return { digests, details };
}

function keyOf(inputs: unknown): string {
  return digestOf(JSON.stringify([FORMAT, inputs])).slice(0, 32);
}

function entriesFolder(): string {
  return join(cacheFolder(), "modules");
}

/** Finds an entry, or builds it where it is missing or damaged. */
export async function obtainEntry<Details>(
  recipe: EntryRecipe<Details>,
  options: WorkOptions,
): Promise<Entry<Details>> {
  const limit = cacheLimitBytes();
  const folder = join(entriesFolder(), keyOf(recipe.inputs));
  let manifest: Manifest<Details> | undefined;
  let cached = true;
  const isComplete = async (): Promise<boolean> => (manifest = await readChecked<Details>(folder)) !== undefined;
  async function fill(partial: string): Promise<void> {
    manifest = await writeManifest(partial, await recipe.build(partial));
    cached = false;
  }

  const release = await takeLease(folder, options);
  try {
    await ensureFolder(folder, { isComplete, fill }, options);
  } catch (error) {
    release();
    throw error;
  }
  // The entry is good whether or not the housekeeping works.
  const now = new Date();
  await (cached ? utimes(folder, now, now) : evict(entriesFolder(), limit)).catch(() => {});
  return { folder, details: (manifest as Manifest<Details>).details, cached, release };
}
