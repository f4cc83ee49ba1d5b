// A model in a GGUF file. Mistral's and SmolLM's files call themselves llama.
import { Parameters } from "@rt/io";
import { z } from "zod";
import { check } from "../check.ts";
import { checkFamily, checkHeads, type Checkpoint, MAX_LAYERS, unsupported } from "./architecture.ts";
import { rotaryOf } from "./rotary.ts";
import { FREQUENCY_DIVISORS, Weights } from "./weights.ts";

const [count, positive] = [z.int().min(1), z.number().positive()];
const METADATA = z.object({
  context_length: count,
  embedding_length: count,
  feed_forward_length: count,
  block_count: count.max(MAX_LAYERS),
  expert_count: z.int().default(0),
  "attention.head_count": count,
  "attention.head_count_kv": count.optional(),
  "attention.key_length": count.optional(),
  "attention.layer_norm_rms_epsilon": z.number().min(0),
  "attention.sliding_window": z.int().min(0).default(0),
  "attention.causal": z.literal(true).optional(),
  "rope.dimension_count": count.optional(),
  "rope.freq_base": positive.default(10000),
  "rope.scale_linear": positive.default(1),
  "rope.scaling.type": z.string().default("linear"),
  "rope.scaling.factor": z.number().min(0).default(0),
  "rope.scaling.original_context_length": count.optional(),
});

/** Any part of a split model stands for all of them, of which the first has the metadata. */
export function partsOf(path: string): string[] {
  const [, stem, count] = /^(.*)-\d{5}-of-(?!00000)(\d{5})\.gguf$/.exec(path) ?? [];
  if (!count) return [path];
  return Array.from(
    { length: Number(count) },
    (_, index) => `${stem}-${String(index + 1).padStart(5, "0")}-of-${count}.gguf`,
  );
}

export function describeGguf(given: Readonly<Record<string, unknown>>, path: string): Checkpoint {
  const family = given["general.architecture"] as string;
  checkFamily(path, family, ["llama", "qwen2", "qwen3"]);
  const own = Object.keys(METADATA.shape).map((key) => [key, given[`${family}.${key}`]]);
  const metadata = check(METADATA, Object.fromEntries(own), path);
  const { embedding_length: hiddenSize, "attention.head_count": heads, context_length: contextLength } = metadata;
  const { "attention.head_count_kv": keyHeads = heads, "attention.key_length": headSize = hiddenSize / heads } =
    metadata;
  checkHeads(path, heads, keyHeads, headSize);
  if (metadata.expert_count > 0) throw unsupported(path, "a mixture of experts");
  if ((metadata["rope.dimension_count"] ?? headSize) !== headSize)
    throw unsupported(path, "a partial rotary embedding");

  const scaling = {
    rope_type: metadata["rope.scaling.type"].replace(/^none$/, "default"),
    factor: metadata["rope.scaling.factor"] || metadata["rope.scale_linear"],
    original_max_position_embeddings: metadata["rope.scaling.original_context_length"] ?? contextLength,
  };
  const { frequencies, gain } = rotaryOf(metadata["rope.freq_base"], headSize, scaling, path);
  const paths = partsOf(path);
  using parameters = Parameters.open(paths);
  const weights = new Weights(parameters, path);
  // This is how the file has Llama 3's scaling.
  const divisors = weights.find(FREQUENCY_DIVISORS, [headSize / 2])?.floats();
  return {
    architecture: {
      ...{ hiddenSize, feedForwardSize: metadata.feed_forward_length, heads, keyHeads, headSize, contextLength },
      windows: Array<number>(metadata.block_count).fill(metadata["attention.sliding_window"]),
      epsilon: metadata["attention.layer_norm_rms_epsilon"],
      normsHeads: family === "qwen3",
      rotary: { frequencies: frequencies.map((each, pair) => Math.fround(each / (divisors?.[pair] ?? 1))), gain },
    },
    label: path,
    paths,
    format: "gguf",
    isTied: !weights.has("output.weight"),
    pairsNeighbours: family === "llama",
  };
}
