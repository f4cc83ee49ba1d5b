import { readFileSync, statSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ensureFolder } from "../cache/folder.ts";
import { cacheFolder } from "../folders.ts";
import { runStep, type WorkOptions } from "../progress.ts";
import type { Wheel } from "./download.ts";

const SIZES_FILE = "rt-files.json";

/** Catches files that a cache cleaner removed or a full disk cut short, in about a millisecond. */
function isIntact(folder: string): boolean {
  try {
    const sizes = JSON.parse(readFileSync(join(folder, SIZES_FILE), "utf8")) as Record<string, number>;
    return Object.entries(sizes).every(([name, size]) => statSync(`${folder}/${name}`).size === size);
  } catch {
    return false;
  }
}

/** The folder of the unpacked wheel. A first use downloads it as pip would, but with no Python. */
export async function installWheel(wheel: Wheel, options: WorkOptions = {}): Promise<string> {
  async function fill(folder: string): Promise<void> {
    const [{ downloadWheel }, { unzip }] = await Promise.all([import("./download.ts"), import("./unzip.ts")]);
    const archive = join(folder, "download.whl");
    await downloadWheel(wheel, archive, options);
    const step = `Unpacking ${wheel.project} ${wheel.version}`;
    const sizes = await runStep(step, options, (advance) => unzip(archive, folder, advance, options.signal));
    await rm(archive);
    await writeFile(join(folder, SIZES_FILE), JSON.stringify(sizes));
  }
  const folder = join(cacheFolder(), "wheels", `${wheel.project}-${wheel.version}`);
  await ensureFolder(folder, { isComplete: isIntact, fill }, options);
  return folder;
}
