// Small models with seeded random weights. To write expected.json again, after a change here:
//   pnpm tsx test/support/llm/checkpoints.ts FOLDER && python test/support/llm/expect.py FOLDER
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type NewParameter, writeParameters } from "@rt/formats";
import { bytesOf, elementsOf } from "@rt/graph/internal";
import { writeGguf, quantizedTensors } from "./gguf.ts";
import { writeTokenizer } from "./tokenizer.ts";

const BASE = {
  vocab_size: 272,
  hidden_size: 64,
  intermediate_size: 96,
  num_hidden_layers: 2,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  max_position_embeddings: 256,
  rms_norm_eps: 1e-5,
  eos_token_id: 258,
};
type Config = typeof BASE & { model_type: string; head_dim?: number; tie_word_embeddings?: boolean } & Record<
    string,
    unknown
  >;

const LLAMA_3 = {
  rope_type: "llama3",
  factor: 8,
  low_freq_factor: 1,
  high_freq_factor: 4,
  original_max_position_embeddings: 64,
};
const YARN = { type: "yarn", factor: 4, original_max_position_embeddings: 64 };

export const MODELS: Record<string, [dtype: "f32" | "f16" | "bf16", config: Config]> = {
  llama2: [
    "f32",
    { ...BASE, model_type: "llama", num_key_value_heads: 4, rope_scaling: { type: "linear", factor: 2 } },
  ],
  llama3: ["bf16", { ...BASE, model_type: "llama", tie_word_embeddings: true, rope_theta: 500, rope_scaling: LLAMA_3 }],
  mistral: ["f16", { ...BASE, model_type: "mistral", head_dim: 24, sliding_window: 21 }],
  qwen2: [
    "bf16",
    {
      ...BASE,
      model_type: "qwen2",
      rope_scaling: YARN,
      use_sliding_window: true,
      sliding_window: 9,
      max_window_layers: 1,
    },
  ],
  qwen3: ["bf16", { ...BASE, model_type: "qwen3", head_dim: 32, num_key_value_heads: 1, rope_theta: 1e6 }],
};

/** From -1 up to 1. */
export function randomNumbers(seed: number): () => number {
  let state = seed;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) | 0) / 2 ** 31;
}

export function shapesOf(config: Config): Record<string, number[]> {
  const {
    hidden_size: hidden,
    intermediate_size: inner,
    head_dim: head = hidden / config.num_attention_heads,
  } = config;
  const [queries, keys] = [config.num_attention_heads * head, config.num_key_value_heads * head];
  const layer = {
    "input_layernorm.weight": [hidden],
    "post_attention_layernorm.weight": [hidden],
    "self_attn.q_proj.weight": [queries, hidden],
    "self_attn.k_proj.weight": [keys, hidden],
    "self_attn.v_proj.weight": [keys, hidden],
    "self_attn.o_proj.weight": [hidden, queries],
    "mlp.gate_proj.weight": [inner, hidden],
    "mlp.up_proj.weight": [inner, hidden],
    "mlp.down_proj.weight": [hidden, inner],
    ...(config.model_type === "qwen2" && {
      "self_attn.q_proj.bias": [queries],
      "self_attn.k_proj.bias": [keys],
      "self_attn.v_proj.bias": [keys],
    }),
    ...(config.model_type === "qwen3" && { "self_attn.q_norm.weight": [head], "self_attn.k_norm.weight": [head] }),
  };
  const layers = Array.from({ length: config.num_hidden_layers }, (_, index) =>
    Object.entries(layer).map(([name, shape]) => [`model.layers.${index}.${name}`, shape]),
  );
  return {
    "model.embed_tokens.weight": [config.vocab_size, hidden],
    "model.norm.weight": [hidden],
    ...(!config.tie_word_embeddings && { "lm_head.weight": [config.vocab_size, hidden] }),
    ...Object.fromEntries(layers.flat()),
  };
}

export function tensorsOf(model: string, changes: object = {}, spread: number = 0.3): NewParameter[] {
  const [[dtype, config], random] = [MODELS[model], randomNumbers(1)];
  return Object.entries(shapesOf({ ...config, ...changes })).map(([name, shape]) => {
    const values = Array.from(
      { length: shape[0] * (shape[1] ?? 1) },
      () => Number(name.includes("norm")) + spread * random(),
    );
    return { name, dtype, shape, bytes: bytesOf(elementsOf(dtype, values)) };
  });
}

/** Mistral's comes in two shards. Returns the folder. */
export function writeCheckpoint(
  folder: string,
  model: string,
  changes: object = {},
  tensors: NewParameter[] = tensorsOf(model, changes),
): string {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...MODELS[model][1], ...changes }));
  writeTokenizer(folder);
  const fileOf = (index: number): string =>
    model === "mistral" ? `model-0000${1 + (index % 2)}-of-00002.safetensors` : "model.safetensors";
  for (const file of new Set([0, 1].map(fileOf)))
    writeParameters(
      join(folder, file),
      tensors.filter((_, index) => fileOf(index) === file),
    );
  const weight_map = Object.fromEntries(tensors.map(({ name }, index) => [name, fileOf(index)]));
  if (model === "mistral")
    writeFileSync(join(folder, "model.safetensors.index.json"), JSON.stringify({ metadata: {}, weight_map }));
  return folder;
}

/** One layer that is large enough for a GPU's products of halves. */
export function writeWideCheckpoint(folder: string, model: string): string {
  const sizes = { hidden_size: 2048, intermediate_size: 2048, num_attention_heads: 16, head_dim: 128 };
  const changes = { ...sizes, num_hidden_layers: 1, num_key_value_heads: 4 };
  return writeCheckpoint(folder, model, changes, tensorsOf(model, changes, 0.03));
}

/** A model with a matrix of each quantized type. */
export function writeMixedGguf(path: string): string {
  const config = { ...BASE, model_type: "llama", hidden_size: 256, intermediate_size: 256 };
  return writeGguf(path, config, quantizedTensors(shapesOf(config), randomNumbers(2)));
}

if (process.argv[1] === import.meta.filename) {
  for (const model of Object.keys(MODELS)) writeCheckpoint(join(process.argv[2], model), model);
  writeMixedGguf(join(process.argv[2], "mixed.gguf"));
}
