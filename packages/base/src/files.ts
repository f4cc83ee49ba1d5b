import { closeSync, fchmodSync, fsyncSync, openSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { RtError, toRtError } from "./errors.ts";

/** A name beside `path` for a file that is to take its place. */
export function draftPath(path: string): string {
  return `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.partial`;
}

/** Has `write` fill a file that takes the name `path` only once it is whole. One that exists keeps its mode and any link to it. */
export function writeWhole(path: string, write: (descriptor: number) => void): void {
  let draft: string | undefined;
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing && !existing.isFile()) {
      const kind = existing.isDirectory() ? "a folder" : "a pipe or a device";
      throw new RtError("INVALID_ARGUMENT", `expected a file, but it is ${kind}`);
    }
    const target = existing ? realpathSync(path) : path;
    const descriptor = openSync((draft = draftPath(target)), "wx");
    try {
      if (existing) fchmodSync(descriptor, existing.mode);
      write(descriptor);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameSync(draft, target);
  } catch (error) {
    if (draft) rmSync(draft, { force: true });
    throw toRtError(error).withContext(`while writing ${path}`);
  }
}
