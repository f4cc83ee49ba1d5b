import { RtError } from "@rt/base";
import { type ByteSource, readHead, wrongContent } from "../byte-source.ts";
import type { FileIndex } from "./entry.ts";
import { GGUF_MAGIC, readGguf } from "./gguf.ts";
import { IRPA_MAGIC, readIrpa } from "./irpa.ts";
import { looksLikeSafetensors, readSafetensors } from "./safetensors.ts";
import { looksLikeShardIndex, readShardIndex, type ShardIndex } from "./shard-index.ts";

const EXPECTED = "an .irpa, .safetensors or .gguf file, or the index.json of a sharded set";

/** Reads what a parameter file holds. Its format is told by its content, whatever its name. */
export function readIndex(source: ByteSource): FileIndex | ShardIndex {
  const head = readHead(source);
  const magic = head.toString("latin1", 0, 4);
  if (magic === IRPA_MAGIC) return readIrpa(source);
  if (magic === GGUF_MAGIC) return readGguf(source);
  if (looksLikeSafetensors(head)) return readSafetensors(source);
  if (looksLikeShardIndex(head)) return readShardIndex(source);
  if (magic === "PK\x03\x04" && head.includes("data.pkl")) {
    throw new RtError(
      "INVALID_ARGUMENT",
      `expected ${EXPECTED}, but got a PyTorch checkpoint; save it as .safetensors`,
    );
  }
  throw wrongContent(EXPECTED, head);
}
