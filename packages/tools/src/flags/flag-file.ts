import { RtError } from "@rt/base";
import { sniff } from "@rt/base/internal";
import { readWhole } from "../files.ts";
import { loadFormats } from "../lazy.ts";
import { clip, unquote } from "../text.ts";

export interface FlagLine {
  /** With its dashes, as on a command line. */
  readonly text: string;
  /** As in `run.flags:3`. */
  readonly place: string;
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
  // DOS programs end a file with Ctrl-Z.
  const lines = loadFormats()
    .decodeText(bytes)
    .replaceAll("\x1a", "")
    .split(/\r\n|[\r\n]/)
    .map((line) => line.trim());
  return lines.flatMap((line, index) => {
    if (line === "" || line.startsWith("#") || line.startsWith("//")) return [];
    const place = `${path}:${index + 1}`;
    const flags = splitLine(line);
    // UTF-16 with no byte-order mark reads as text with NULs, and Latin-1 as text with U+FFFD.
    if (/^\0?-\0?-/.test(line) && /[\0\ufffd]/.test(flags.join())) {
      throw new RtError("INVALID_ARGUMENT", `${place}: this line is not UTF-8; save the file as UTF-8`);
    }
    if (flags[0].startsWith("--")) return flags.map((text) => ({ text, place }));
    const { kind, description } = sniff(bytes);
    const isOtherText = kind === "unknown" && !/[\p{Cc}]/u.test(line.replaceAll("\t", ""));
    const found = isOtherText ? `got "${clip(line, 60)}"` : `the file is ${description}`;
    throw new RtError("INVALID_ARGUMENT", `${place}: expected a flag such as --function=main, but ${found}`);
  });
}
