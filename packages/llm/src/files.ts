import { existsSync, readFileSync } from "node:fs";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { decodeText } from "@rt/formats/internal";

export function readText(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw toRtError(error).withContext(`while reading ${path}`);
  }
}

export function readJson(path: string): unknown {
  const text = readText(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RtError("INVALID_ARGUMENT", `${path} is not JSON: ${(error as Error).message}`);
  }
}

/** An empty object where there is no such file. */
export function readOptionalJson(path: string): unknown {
  return existsSync(path) ? readJson(path) : {};
}
