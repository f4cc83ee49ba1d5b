import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import { type ByteSource, readHead, wrongContent } from "../byte-source.ts";
import type { FileContents, Format } from "./entry.ts";
import { GGUF } from "./gguf.ts";
import { IRPA } from "./irpa.ts";
import { SAFETENSORS } from "./safetensors.ts";
import { looksLikeShardIndex, readShardIndex, type ShardIndex } from "./shard-index.ts";

/** A format's name is also its files' extension. */
export type ParameterFormat = "irpa" | "safetensors" | "gguf";

export const FORMATS: Readonly<Record<ParameterFormat, Format>> = { irpa: IRPA, safetensors: SAFETENSORS, gguf: GGUF };

export const FORMAT_NAMES = Object.keys(FORMATS) as readonly ParameterFormat[];

export interface FileIndex extends FileContents {
  readonly format: ParameterFormat;
}

export function listFormats(spell: (name: string) => string): string {
  const names = FORMAT_NAMES.map(spell);
  return `${names.slice(0, -1).join(", ")} or ${names.at(-1)}`;
}

export function checkFormat(format: unknown): ParameterFormat {
  if (FORMAT_NAMES.includes(format as ParameterFormat)) return format as ParameterFormat;
  throw invalidArgument("the format", listFormats(JSON.stringify), format);
}

export function formatOf(head: Buffer): ParameterFormat | undefined {
  return FORMAT_NAMES.find((name) => FORMATS[name].matches(head));
}

/** Reads what a parameter file holds. Its format is told by its content, whatever its name. */
export function readIndex(source: ByteSource): FileIndex | ShardIndex {
  const head = readHead(source);
  const format = formatOf(head);
  if (format) return { format, ...FORMATS[format].read(source) };
  if (looksLikeShardIndex(head)) return readShardIndex(source);
  const expected = `an ${listFormats((name) => `.${name}`)} file, or the index.json of a sharded set`;
  if (head.toString("latin1", 0, 4) !== "PK\x03\x04" || !head.includes("data.pkl")) throw wrongContent(expected, head);
  throw new RtError("INVALID_ARGUMENT", `expected ${expected}, but got a PyTorch checkpoint; save it as .safetensors`);
}
