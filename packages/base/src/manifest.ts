import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Manifest {
  readonly name: string;
  readonly version: string;
  /** In a package of prebuilt addons: the oldest libraries that they work with. */
  readonly oldestLibraries?: { readonly glibc: string; readonly glibcxx: string };
}

export function readManifest(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest;
}
