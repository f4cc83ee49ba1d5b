import { OwnedBytes, RtError } from "@rt/base";
import { toRtError, writeWhole } from "@rt/base/internal";
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { pause, writeAll } from "./terminal.ts";

const MAP_FROM_BYTES = 1 << 24;

export function isFile(path: string): boolean {
  try {
    return !statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** All of a file, a pipe or a device. `role` says what it is for, as in "the flag file". */
export function readWhole(path: string, role: string): Uint8Array {
  try {
    const status = statSync(path);
    if (status.isDirectory()) throw new RtError("INVALID_ARGUMENT", "it is a folder");
    if (status.size < MAP_FROM_BYTES) return readFileSync(path);
    const mapping = OwnedBytes.mapFile(path);
    try {
      return mapping.view();
    } finally {
      mapping.dispose();
    }
  } catch (thrown) {
    const { code, message } = toRtError(thrown);
    const reason = code === "NOT_FOUND" ? "there is no such file" : message;
    throw new RtError(code, `cannot read ${role} "${path}": ${reason}`, { cause: thrown });
  }
}

/** A file of any size, a piece at a time. Each piece is valid until the next is taken. */
export function* readPieces(path: string): Iterable<Uint8Array> {
  const descriptor = openSync(path, "r");
  try {
    const piece = Buffer.allocUnsafe(1 << 23);
    for (let length; (length = readSync(descriptor, piece)) > 0;) yield piece.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}

export function readStandardInput(): Uint8Array {
  const chunks: Buffer[] = [];
  const chunk = Buffer.allocUnsafe(1 << 16);
  for (;;) {
    try {
      const length = readSync(0, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(Buffer.from(chunk.subarray(0, length)));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      pause();
    }
  }
}

/** Replaces a file whole or not at all, keeping its mode and any link to it. Pipes and devices are written in place. */
export function saveFile(path: string, parts: Iterable<string | Uint8Array>): void {
  const write = (descriptor: number): void => {
    for (const part of parts) writeAll(descriptor, part);
  };
  if (path === "/dev/stdout") return write(1);
  if (path === "/dev/stderr") return write(2);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (!existing || existing.isFile()) return writeWhole(path, write);
  const descriptor = openSync(path, "w");
  try {
    write(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
