// Llama's layers as a graph. Mistral, SmolLM and Qwen differ from it only in what `Architecture` and `Layout` say.
import * as g from "@rt/graph/internal";
import { PAGE_TOKENS } from "@rt/kernels/internal";
import type { Architecture } from "./architecture.ts";
import type { Layer, Layout } from "./layout.ts";
import { Projector } from "./projections.ts";
import type { Weight } from "./weights.ts";

/** The layers that one device runs. Only rt's kernels take sequences with different numbers of new tokens in one call. */
export interface Stage extends Pick<g.ProgramOptions, "kernels" | "target" | "precision"> {
  readonly firstLayer: number;
  readonly endLayer: number;
}

export const pageElementsOf = ({ keyHeads, headSize }: Architecture): number => PAGE_TOKENS * 2 * keyHeads * headSize;

function rmsNorm(x: g.Value, scale: Weight, { epsilon }: Architecture): g.Value {
  const root = g.math("sqrt", g.add(g.mean(g.mul(x, x), [-1]), epsilon));
  return g.mul(
    g.div(x, root),
    g.lazyConstant(x.graph, "f32", [scale.columns], () => scale.floats()),
  );
}

function headsOf(
  x: g.Value,
  layer: Layer,
  architecture: Architecture,
  projector: Projector,
): Record<"q" | "k" | "v", g.Value> {
  const { heads, keyHeads, headSize } = architecture;
  const projected = projector.project(rmsNorm(x, layer.attentionNorm, architecture), layer.q, layer.k, layer.v);
  const [q, k, v] = projected.map((each, index) => {
    const split = g.reshape(each, [x.shape[0], index === 0 ? heads : keyHeads, headSize]);
    const scale = layer.headNorms?.[index];
    return scale ? rmsNorm(split, scale, architecture) : split;
  });
  return { q, k, v };
}

function addFeedForward(x: g.Value, layer: Layer, architecture: Architecture, projector: Projector): g.Value {
  const [gate, up] = projector.project(rmsNorm(x, layer.feedForwardNorm, architecture), layer.gate, layer.up);
  const silu = g.div(gate, g.add(g.math("exp", g.neg(gate)), 1));
  return projector.addProjection(x, g.mul(silu, up), layer.down);
}

/** For each row, the first index of its largest, or its length where that is not finite. */
function likeliestOf(logits: g.Value): g.Value {
  const [rows, length] = logits.shape;
  const isLargest = g.equal(g.sub(logits, g.reduce("max", logits, [1])), 0);
  const indices = g.cast(g.iota(logits.graph, length, 1, 2), "i32");
  return g.reshape(g.reduce("min", g.select(isLargest, indices, length), [1]), [rows]);
}

/**
 * The function takes the hidden states [batch, tokens, hiddenSize] or their embeddings as stored, `rotation` and
 * `sequences` of paged attention, the rows whose logits are wanted, and a cache for each layer. The last stage gives
 * those logits and their likeliest tokens, and the others hidden states.
 */
export function buildStage(
  architecture: Architecture,
  layout: Layout,
  { firstLayer, endLayer, kernels }: Stage,
): g.Graph {
  const { hiddenSize, headSize, windows } = architecture;
  const [graph, projector] = [new g.Graph(), new Projector(kernels)];
  const hidden = graph.input("hidden", firstLayer === 0 ? layout.embeddings.floatType : "f32", [
    kernels ? 1 : "batch",
    "tokens",
    hiddenSize,
  ]);
  const rotation = graph.input("rotation", "f32", ["rows", headSize]);
  const sequences = graph.input("sequences", "i32", ["sequences", "columns"]);
  const wanted = graph.input("wanted", "i64", ["wanted"]);
  const layers = layout.layers.slice(firstLayer, endLayer);
  const caches = layers.map((_, index) => graph.input(`cache${index}`, "f32", ["pages", pageElementsOf(architecture)]));

  const [batch, tokens] = hidden.shape;
  g.checkEqual(graph, rotation.shape[0], g.size.mul(batch, tokens), "the numbers of rotations and of tokens");
  if (!kernels) g.checkEqual(graph, sequences.shape[0], batch, "the numbers of sequences");
  let x = g.reshape(g.cast(hidden, "f32"), [g.size.mul(batch, tokens), hiddenSize]);
  for (const [index, layer] of layers.entries()) {
    // Counted within the stage, so that stages that are alike have one program, which is compiled once.
    graph.origins = [{ name: `layer${index}`, label: `layer ${index}` }];
    const operands = {
      ...headsOf(x, layer, architecture, projector),
      rotation,
      sequences,
      cache: caches[index],
      window: windows[firstLayer + index],
    };
    const { cache, attended } = kernels ? g.attendOnKernels(operands) : g.attendPlainly(operands, tokens);
    graph.overwrite(caches[index], cache);
    // Once the last keys and values are stored, the other rows have no more use.
    const kept = (rows: g.Value): g.Value => (layer === layout.layers.at(-1) ? g.take(rows, 0, wanted) : rows);
    x = projector.addProjection(kept(x), kept(attended), layer.attentionOutput);
    x = addFeedForward(x, layer, architecture, projector);
  }
  if (endLayer < layout.layers.length) {
    graph.output("hidden", g.reshape(x, hidden.shape));
  } else {
    graph.origins = [{ name: "output", label: "the output" }];
    const [logits] = projector.project(rmsNorm(x, layout.outputNorm, architecture), layout.output);
    graph.output("logits", logits);
    graph.output("likeliest", likeliestOf(logits));
  }
  return graph;
}
