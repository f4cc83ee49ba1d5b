import { writeSync } from "node:fs";

const STDOUT = 1;
const STDERR = 2;
const closedByReader = new Set<number>();

/** Blocks until all is written, as C's stdio does. `process.stdout` would queue it, and takes milliseconds to make. */
export function writeAll(descriptor: number, content: string | Uint8Array): void {
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  const MAX_AT_ONCE = 1 << 30;
  for (let offset = 0; offset < bytes.length;) {
    try {
      offset += writeSync(descriptor, bytes, offset, Math.min(bytes.length - offset, MAX_AT_ONCE));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      pause();
    }
  }
}

/** Gives the other end of a non-blocking pipe a millisecond. */
export function pause(): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
}

function writeStandard(descriptor: number, content: string | Uint8Array): void {
  if (closedByReader.has(descriptor)) return;
  try {
    writeAll(descriptor, content);
  } catch (error) {
    // A reader such as `head` has seen enough, which is no failure of ours.
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
    closedByReader.add(descriptor);
  }
}

export function print(content: string | Uint8Array): void {
  writeStandard(STDOUT, content);
}

export function printError(content: string): void {
  writeStandard(STDERR, content);
}

export function note(message: string): void {
  printError(`note: ${message}\n`);
}
