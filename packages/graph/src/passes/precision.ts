// Finds the products that a model itself states in half precision, and that tensor cores may therefore take unasked.
import {
  attention,
  conv,
  convTranspose,
  type Kernel,
  linear,
  linearBlocks,
  type Precision,
} from "@rt/kernels/internal";
import { beforeBroadcast } from "../build/emit.ts";
import { exactHalfType } from "../fuse/narrow-weights.ts";
import { weightsOf } from "../fuse/products.ts";
import type { Graph, Node, Value } from "../graph.ts";
import { usersOf } from "./rewrite.ts";

/** A product of halves is built as one of f32, with a cast that the model does not state. */
function statedType({ operands }: Node): string {
  const {
    operation,
    operands: [source],
  } = beforeBroadcast(operands[0]).node;
  return operation.kind === "elementwise" && operation.fn === "cast" && !operation.isStated ? source.dtype : "f32";
}

function commonHalf(nodes: readonly Node[]): Precision | undefined {
  const [only, other] = new Set(nodes.map(statedType));
  return other === undefined && (only === "f16" || only === "bf16") ? only : undefined;
}

/** Each kernel's precision, where `asked` is the user's. It needs the graph as the front end built it. */
export function precisionsOf(graph: Graph, asked: Precision): (kernel: Kernel) => Precision {
  const nodes = [...usersOf(graph).keys()];
  const products = nodes.filter((node) => node.operation.kind === "matmul" && node.operands[1].isConstant);
  function ofWeights(type: string): Precision | undefined {
    const own = commonHalf(products.filter((node) => weightsOf(node)?.dtype === type));
    // A product in f32 whose weights are stored in 16 bits takes the same kernel.
    const isNarrowed = (weights: Value | undefined): boolean =>
      weights?.dtype === "f32" && Boolean(exactHalfType(weights));
    return own && !products.map(weightsOf).some(isNarrowed) ? own : undefined;
  }
  const ofConvs = commonHalf(nodes.filter(({ operation: { kind } }) => kind === "conv" || kind === "convTranspose"));
  const stated = new Map<Kernel, Precision | undefined>([
    [linear.f16, ofWeights("f16")],
    [linear.bf16, ofWeights("bf16")],
    [linearBlocks, commonHalf(products)],
    [attention, commonHalf(nodes.filter((node) => node.operation.kind === "matmul" && !node.operands[1].isConstant))],
    [conv, ofConvs],
    [convTranspose, ofConvs],
  ]);
  return (kernel) => stated.get(kernel) ?? asked;
}
