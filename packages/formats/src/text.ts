import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** A user's text file: UTF-8, unless a byte-order mark says UTF-16. The mark is dropped, and bad bytes become U+FFFD. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes as Uint8Array<ArrayBuffer>);
}

export function hasByteOrderMark(bytes: Uint8Array): boolean {
  return getBOMEncoding(bytes as Uint8Array<ArrayBuffer>) !== null;
}
