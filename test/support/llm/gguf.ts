// Writes GGUF files, as llama.cpp's converter lays them out.
import { writeFileSync } from "node:fs";
import { type NewParameter, writeParameters } from "@rt/formats";
import { bytesOf, elementsOf } from "@rt/graph/internal";

type Metadata = Record<string, string | number | boolean | string[] | Float32Array | Int32Array>;

const NAMES = Object.entries({
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  lm_head: "output",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.o_proj": "attn_output",
  "self_attn.": "attn_",
  "mlp.": "ffn_",
  _proj: "",
});

const [uint32, uint64] = [
  (n: number) => bytesOf(Uint32Array.of(n)),
  (n: number) => bytesOf(BigUint64Array.of(BigInt(n))),
];
const string = (text: string): Uint8Array[] => [uint64(Buffer.byteLength(text)), Buffer.from(text)];

function encode(value: Metadata[string]): Uint8Array[] {
  if (typeof value === "string") return [uint32(8), ...string(value)];
  if (typeof value === "boolean") return [uint32(7), Uint8Array.of(Number(value))];
  if (typeof value === "number")
    return Number.isInteger(value) ? [uint32(4), uint32(value)] : [uint32(6), bytesOf(Float32Array.of(value))];
  const [type, items] = Array.isArray(value)
    ? [8, value.flatMap(string)]
    : [value instanceof Int32Array ? 5 : 6, [bytesOf(value)]];
  return [uint32(9), uint32(type), uint64(value.length), ...items];
}

/** A file with no tensors. */
export function writeMetadata(path: string, metadata: Metadata): string {
  const records = Object.entries(metadata).map(([key, value]) => Buffer.concat([...string(key), ...encode(value)]));
  writeFileSync(path, Buffer.concat([Buffer.from("GGUF"), uint32(3), uint64(0), uint64(records.length), ...records]));
  return path;
}

/** Takes the hub's config and names. */
export function writeGguf(
  path: string,
  config: Record<string, unknown>,
  tensors: readonly NewParameter[],
  more: Metadata = {},
): string {
  const own = {
    context_length: config.max_position_embeddings,
    embedding_length: config.hidden_size,
    feed_forward_length: config.intermediate_size,
    block_count: config.num_hidden_layers,
    vocab_size: config.vocab_size,
    "attention.head_count": config.num_attention_heads,
    "attention.head_count_kv": config.num_key_value_heads,
    "attention.key_length": config.head_dim,
    "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
    "rope.freq_base": config.rope_theta,
  };
  const entries = Object.entries(own).flatMap(([key, value]) =>
    value ? [[`${config.model_type}.${key}`, value]] : [],
  );
  writeMetadata(path, { "general.architecture": config.model_type, ...Object.fromEntries(entries), ...more });
  const renamed = tensors.map((each) => ({
    ...each,
    name: NAMES.reduce((name, [from, to]) => name.replace(from, to), each.name),
  }));
  writeParameters(path, renamed, { metadataFrom: path });
  return path;
}

/** The elements and bytes of a block, and the factors in f16 that keep random bits to the size of weights, by their place. */
const BLOCKS: Record<string, [elements: number, bytes: number, factors: Record<number, number>]> = {
  Q4_K: [256, 144, { 0: 2e-4, 2: 15e-4 }],
  Q6_K: [256, 210, { 208: 4e-5 }],
  Q8_0: [32, 34, { 0: 8e-4 }],
  Q4_0: [32, 18, { 0: 1e-2 }],
  Q5_0: [32, 22, { 0: 6e-3 }],
  Q5_K: [256, 176, { 0: 1e-4, 2: 15e-4 }],
  Q4_1: [32, 20, { 0: 1e-2, 2: -75e-3 }],
  Q5_1: [32, 24, { 0: 5e-3, 2: -75e-3 }],
};

/** Random tensors, whose matrices take the types in turn, two at a time. */
export function quantizedTensors(shapes: Record<string, number[]>, random: () => number): NewParameter[] {
  let matrices = 0;
  return Object.entries(shapes).map(([name, shape]) => {
    if (shape.length === 1)
      return { name, shape, dtype: "f32", bytes: bytesOf(new Float32Array(shape[0]).map(() => 1 + 0.3 * random())) };
    const [dtype, [elements, size, factors]] = Object.entries(BLOCKS)[(matrices++ >> 1) % 8];
    const bytes = new Uint8Array(((shape[0] * shape[1]) / elements) * size).map(() => 128 + 128 * random());
    for (let block = 0; block < bytes.length; block += size) {
      for (const [at, factor] of Object.entries(factors))
        bytes.set(bytesOf(elementsOf("f16", [factor * (1 + 0.2 * random())])), block + Number(at));
    }
    return { name, shape, dtype, bytes };
  });
}
