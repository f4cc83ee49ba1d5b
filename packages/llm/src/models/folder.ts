// A checkpoint in the hub's form. What its config.json leaves out has transformers' default.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { RtError } from "@rt/base";
import { z } from "zod";
import { check } from "../check.ts";
import { readJson } from "../files.ts";
import { checkFamily, checkHeads, type Checkpoint, MAX_LAYERS, unsupported } from "./architecture.ts";
import { rotaryOf } from "./rotary.ts";

const FAMILIES = {
  llama: { max_position_embeddings: 2048 },
  mistral: { max_position_embeddings: 131072, num_key_value_heads: 8, sliding_window: 4096 },
  qwen2: { max_position_embeddings: 32768, num_key_value_heads: 32, sliding_window: 4096 },
  qwen3: { max_position_embeddings: 32768, num_key_value_heads: 32, sliding_window: 4096, head_dim: 128 },
};

const [count, positive] = [z.int().min(1), z.number().positive()];
const ROPE = z.object({
  rope_type: z.string().optional(),
  type: z.string().optional(),
  rope_theta: positive.optional(),
  factor: positive.default(1),
  original_max_position_embeddings: count.nullish(),
  low_freq_factor: positive.nullish(),
  high_freq_factor: positive.nullish(),
  beta_fast: z.number().nullish(),
  beta_slow: z.number().nullish(),
  attention_factor: positive.nullish(),
  truncate: z.boolean().nullish(),
  mscale_all_dim: z.number().nullish(),
});
const CONFIG = z.object({
  hidden_size: count,
  intermediate_size: count,
  num_hidden_layers: count.max(MAX_LAYERS),
  num_attention_heads: count,
  num_key_value_heads: count.nullish(),
  head_dim: count.nullish(),
  max_position_embeddings: count,
  hidden_act: z.string().default("silu"),
  rms_norm_eps: z.number().min(0).default(1e-6),
  tie_word_embeddings: z.boolean().default(false),
  rope_theta: positive.default(10000),
  // transformers 5 writes the second.
  rope_scaling: ROPE.nullish(),
  rope_parameters: ROPE.nullish(),
  sliding_window: z.int().min(0).nullish(),
  use_sliding_window: z.boolean().default(false),
  max_window_layers: z.int().default(28),
  layer_types: z.array(z.enum(["full_attention", "sliding_attention"])).nullish(),
  quantization_config: z.object({ quant_method: z.string().optional() }).nullish(),
});
type Config = z.output<typeof CONFIG>;

function windowOf(family: string, config: Config, layer: number): number {
  const isListed = config.layer_types
    ? config.layer_types[layer] === "sliding_attention"
    : layer >= config.max_window_layers;
  const slides = family === "mistral" || (family !== "llama" && config.use_sliding_window && isListed);
  return slides ? (config.sliding_window ?? 0) : 0;
}

function findFile(folder: string, ...names: string[]): string {
  const path = names.map((name) => join(folder, name)).find(existsSync);
  if (path) return path;
  const others = readdirSync(folder).filter((name) => /\.(gguf|bin|pth)$/.test(name));
  const gguf = others.find((name) => name.endsWith(".gguf"));
  const advice = gguf
    ? `; name a GGUF file itself, as in ${join(folder, gguf)}`
    : others.length > 0
      ? `; save ${others[0]} as safetensors`
      : "";
  throw new RtError("NOT_FOUND", `${folder} has no ${names[0]}${advice}`);
}

/** `label` names the model. */
export function checkConfig(content: unknown, label: string): Pick<Checkpoint, "architecture" | "isTied"> {
  const given = Object(content) as { model_type: keyof typeof FAMILIES };
  const family = given.model_type;
  checkFamily(label, family, Object.keys(FAMILIES));
  const config = check(CONFIG, { ...FAMILIES[family], ...given }, `the config.json of ${label}`);
  const { hidden_size: hiddenSize, num_attention_heads: heads, max_position_embeddings: contextLength } = config;
  const [keyHeads, headSize] = [config.num_key_value_heads ?? heads, config.head_dim ?? Math.floor(hiddenSize / heads)];
  const rope = config.rope_parameters ?? config.rope_scaling ?? { factor: 1 };
  checkHeads(label, heads, keyHeads, headSize);
  if (!["silu", "swish"].includes(config.hidden_act)) throw unsupported(label, `the activation ${config.hidden_act}`);
  if (config.quantization_config)
    throw unsupported(label, `weights quantized by ${config.quantization_config.quant_method}`);
  if (rope.mscale_all_dim) throw unsupported(label, "rotary scaling with mscale_all_dim");

  const scaling = {
    ...rope,
    rope_type: rope.rope_type ?? rope.type ?? "default",
    original_max_position_embeddings: rope.original_max_position_embeddings ?? contextLength,
  };
  const architecture = {
    ...{ hiddenSize, feedForwardSize: config.intermediate_size, heads, keyHeads, headSize, contextLength },
    windows: Array.from({ length: config.num_hidden_layers }, (_, layer) => windowOf(family, config, layer)),
    epsilon: config.rms_norm_eps,
    normsHeads: family === "qwen3",
    rotary: rotaryOf(rope.rope_theta ?? config.rope_theta, headSize, scaling, label),
  };
  return { architecture, isTied: config.tie_word_embeddings };
}

export function describeFolder(folder: string): Checkpoint {
  return {
    ...checkConfig(readJson(findFile(folder, "config.json")), folder),
    label: folder,
    paths: [findFile(folder, "model.safetensors", "model.safetensors.index.json")],
    format: "safetensors",
    pairsNeighbours: false,
  };
}
