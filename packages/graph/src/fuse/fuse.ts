// Gives the heavy steps of a graph to rt's kernels. Patterns are of the graph's own operations, whatever made those.
import type { Graph, Node, Value } from "../graph.ts";
import { type Pass, rewrite } from "../passes/rewrite.ts";
import { fuseAttention } from "./attention.ts";
import { fuseConv, fuseGlobalPool, fusePool } from "./images.ts";
import { joinProducts } from "./join-products.ts";
import { fuseProduct, type Precision } from "./products.ts";
import { fuseQuantized } from "./quantized/fuse.ts";
import { fuseRecurrent } from "./recurrent.ts";
import { fuseRotary } from "./rotary.ts";
import { fuseNorm, fuseSoftmax } from "./rows.ts";

function fuseNode(node: Node, pass: Pass, precision: Precision): Value | undefined {
  const {
    operation,
    operands,
    results: [result],
  } = node;
  if (result.dtype !== "f32" || result.isConstant || [result, ...operands].some(({ shape }) => shape.includes(0)))
    return undefined;
  switch (operation.kind) {
    case "matmul":
      return fuseAttention(node, pass) ?? fuseProduct(node, pass, precision);
    case "conv":
    case "convTranspose":
      return fuseConv(operation, node, pass, precision);
    case "pool":
      return fusePool(operation, node, pass);
    case "recurrent":
      return fuseRecurrent(operation, node, pass);
    default:
      return (
        fuseNorm(result, pass) ?? fuseSoftmax(result, pass) ?? fuseRotary(result, pass) ?? fuseGlobalPool(result, pass)
      );
  }
}

export function fuse(graph: Graph, precision: Precision): void {
  fuseQuantized(graph);
  joinProducts(graph);
  rewrite(graph, (node, pass) => fuseNode(node, pass, precision));
}
