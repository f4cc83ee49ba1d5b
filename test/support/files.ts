import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { RtError } from "@rt/base";
import { afterAll } from "vitest";

/** A folder that lasts as long as the tests of a file. The function gives a path in it, and writes `content` there. */
export function scratchFolder(): (name: string, content?: string | Uint8Array) => string {
  const folder = mkdtempSync(join(tmpdir(), "rt-test-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** Bytes that differ from their neighbours, and from those of another seed. */
export function sampleBytes(length: number, seed: number = 0): Uint8Array {
  return new Uint8Array(length).map((_, index) => (index * 7 + seed * 31 + (index >> 8) + 1) % 251);
}

/** The code and message of the RtError that `action` must throw. */
export function failureOf(action: () => unknown): string {
  try {
    action();
  } catch (error) {
    if (error instanceof RtError) return `${error.code}; ${error.message}`;
    throw error;
  }
  throw new Error("expected a failure");
}
