import { RtError } from "@rt/base";
import { describeContent } from "@rt/base/internal";
import { isUtf8 } from "node:buffer";
import { readWhole } from "../files.ts";
import { clip, unquote } from "../text.ts";

export interface FlagLine {
  /** With its dashes, as on a command line. */
  readonly text: string;
  /** As in `run.flags:3`. */
  readonly place: string;
}

function decodeText(bytes: Buffer): string {
  const isWide = bytes.length >= 2 && bytes.length % 2 === 0;
  const head = isWide ? bytes.readUInt16BE(0) : -1;
  if (head === 0xfffe || (isWide && bytes[1] === 0)) return bytes.toString("utf16le");
  if (head === 0xfeff || (isWide && bytes[0] === 0)) return Buffer.from(bytes).swap16().toString("utf16le");
  return bytes.toString(isUtf8(bytes) ? "utf8" : "latin1");
}

// Quoted stretches come first in both patterns, so that nothing inside them counts.
const QUOTED = String.raw`"[^"]*"|'[^']*'`;
const TRAILER = new RegExp(String.raw`${QUOTED}|(\s(?:#|//)(?:\s.*)?$|\s\\$)`, "g");
const FLAG_BOUNDARY = new RegExp(String.raw`${QUOTED}|(\s(?=--[a-z]\w*(?:=|\s|$)))`, "g");

/** The flags on one line, without a comment or a shell's backslash at its end. */
function splitLine(line: string): string[] {
  const content = line.replace(TRAILER, (match, trailer?: string) => (trailer === undefined ? match : ""));
  const parted = content.replace(FLAG_BOUNDARY, (match, space?: string) => (space === undefined ? match : "\n"));
  return parted.split("\n").map((flag) => unquote(flag.trim()));
}

/** Reads a flag file as an editor on any system saves it. */
export function readFlagFile(path: string): FlagLine[] {
  const bytes = Buffer.from(readWhole(path, "the flag file"));
  // Trimming also drops a byte-order mark. DOS programs end a file with Ctrl-Z.
  const lines = decodeText(bytes)
    .replaceAll("\x1a", "")
    .split(/\r\n|[\r\n]/)
    .map((line) => line.trim());
  return lines.flatMap((line, index) => {
    if (line === "" || line.startsWith("#") || line.startsWith("//")) return [];
    const place = `${path}:${index + 1}`;
    const flags = splitLine(line);
    if (flags[0].startsWith("--")) return flags.map((text) => ({ text, place }));
    const content = describeContent(bytes);
    const isOtherText = content.startsWith("data ") && !/[\p{Cc}]/u.test(line.replaceAll("\t", ""));
    const found = isOtherText ? `got "${clip(line, 60)}"` : `the file is ${content}`;
    throw new RtError("INVALID_ARGUMENT", `${place}: expected a flag such as --function=main, but ${found}`);
  });
}
