import { fchmodSync, realpathSync, type Stats, statSync } from "node:fs";
import { RtError } from "@rt/base";
import { toRtError, writeWhole } from "@rt/base/internal";

function statusOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    throw toRtError(error).withContext(`while writing ${path}`);
  }
}

/** Writes a file whole or not at all. One that exists keeps its mode, and any link to it. */
export function replaceFile(path: string, write: (descriptor: number) => void): void {
  const existing = statusOf(path);
  if (existing === undefined) return writeWhole(path, write);
  if (!existing.isFile()) {
    const kind = existing.isDirectory() ? "a folder" : "a pipe or a device";
    throw new RtError("INVALID_ARGUMENT", `expected a file to write at ${path}, but it is ${kind}`);
  }
  writeWhole(realpathSync(path), (descriptor) => {
    fchmodSync(descriptor, existing.mode);
    write(descriptor);
  });
}
