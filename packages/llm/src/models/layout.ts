// Which tensor of a checkpoint has which part in the model.
import type { Parameters } from "@rt/io";
import { type Checkpoint, unsupported } from "./architecture.ts";
import { FREQUENCY_DIVISORS, type Weight, Weights } from "./weights.ts";

/** Each part's name in the hub's form, and in GGUF. */
const NAMES = {
  embeddings: ["model.embed_tokens", "token_embd"],
  outputNorm: ["model.norm", "output_norm"],
  output: ["lm_head", "output"],
  layer: ["model.layers", "blk"],
  attentionNorm: ["input_layernorm", "attn_norm"],
  q: ["self_attn.q_proj", "attn_q"],
  k: ["self_attn.k_proj", "attn_k"],
  v: ["self_attn.v_proj", "attn_v"],
  qNorm: ["self_attn.q_norm", "attn_q_norm"],
  kNorm: ["self_attn.k_norm", "attn_k_norm"],
  attentionOutput: ["self_attn.o_proj", "attn_output"],
  feedForwardNorm: ["post_attention_layernorm", "ffn_norm"],
  gate: ["mlp.gate_proj", "ffn_gate"],
  up: ["mlp.up_proj", "ffn_up"],
  down: ["mlp.down_proj", "ffn_down"],
};
type Part = keyof typeof NAMES;

export interface Projection {
  /** [outputs, inputs] */
  readonly weight: Weight;
  readonly bias?: Weight;
  /** Where the outputs are heads whose rotary pairs are neighbours: the size of a head. */
  readonly pairedHead?: number;
}

export interface Layer extends Readonly<
  Record<"q" | "k" | "v" | "attentionOutput" | "gate" | "up" | "down", Projection>
> {
  readonly attentionNorm: Weight;
  readonly feedForwardNorm: Weight;
  readonly headNorms?: readonly [q: Weight, k: Weight];
}

export interface Layout {
  readonly embeddings: Weight;
  readonly layers: readonly Layer[];
  readonly outputNorm: Weight;
  readonly output: Projection;
}

/** Borrows the parameters. A tensor with no part would mean another architecture, so it is refused. */
export function layoutOf(
  { architecture, format, label, isTied, pairsNeighbours }: Checkpoint,
  parameters: Parameters,
): Layout {
  const { hiddenSize, feedForwardSize, heads, keyHeads, headSize, normsHeads } = architecture;
  const weights = new Weights(parameters, label);
  const nameOf = (part: Part): string => NAMES[part][format === "gguf" ? 1 : 0];
  const projection = (name: string, outputs: number, inputs: number): Projection => ({
    weight: weights.get(`${name}.weight`, [outputs, inputs]),
    bias: weights.find(`${name}.bias`, [outputs]),
  });

  const layers = architecture.windows.map((_, index): Layer => {
    const own = (part: Part): string => `${nameOf("layer")}.${index}.${nameOf(part)}`;
    const norm = (part: Part, size: number): Weight => weights.get(`${own(part)}.weight`, [size]);
    const pairedHead = pairsNeighbours ? headSize : undefined;
    return {
      attentionNorm: norm("attentionNorm", hiddenSize),
      q: { ...projection(own("q"), heads * headSize, hiddenSize), pairedHead },
      k: { ...projection(own("k"), keyHeads * headSize, hiddenSize), pairedHead },
      v: projection(own("v"), keyHeads * headSize, hiddenSize),
      headNorms: normsHeads ? [norm("qNorm", headSize), norm("kNorm", headSize)] : undefined,
      attentionOutput: projection(own("attentionOutput"), hiddenSize, heads * headSize),
      feedForwardNorm: norm("feedForwardNorm", hiddenSize),
      gate: projection(own("gate"), feedForwardSize, hiddenSize),
      up: projection(own("up"), feedForwardSize, hiddenSize),
      down: projection(own("down"), hiddenSize, feedForwardSize),
    };
  });
  const embeddings = weights.get(`${nameOf("embeddings")}.weight`, [undefined, hiddenSize]);
  const outputNorm = weights.get(`${nameOf("outputNorm")}.weight`, [hiddenSize]);
  const output = isTied ? { weight: embeddings } : projection(nameOf("output"), embeddings.rows, hiddenSize);

  const isSpare = (name: string): boolean =>
    name === FREQUENCY_DIVISORS || name === `${nameOf("output")}.weight` || name.endsWith("rotary_emb.inv_freq");
  const stray = weights.unused().find((name) => !isSpare(name));
  if (stray) throw unsupported(label, `the tensor ${JSON.stringify(stray)}`);
  return { embeddings, layers, outputNorm, output };
}
