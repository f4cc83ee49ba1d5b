import { closeSync, fsyncSync, openSync, renameSync, rmSync } from "node:fs";
import { toRtError } from "./errors.ts";

/** Has `write` fill a temporary file, which takes the name `path` only once it is whole. */
export function writeWhole(path: string, write: (descriptor: number) => void): void {
  const partial = `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.partial`;
  try {
    const descriptor = openSync(partial, "wx");
    try {
      write(descriptor);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw toRtError(error).withContext(`while writing ${path}`);
  }
}
