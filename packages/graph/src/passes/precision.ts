// Finds the products that a model itself states in half precision, and that tensor cores may therefore take unasked.
import { conv, convTranspose, type Kernel, linear, linearBlocks, type Precision } from "@rt/kernels/internal";
import { beforeBroadcast } from "../build/emit.ts";
import { weightsOf } from "../fuse/products.ts";
import type { Graph, Node } from "../graph.ts";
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
  const ofWeights = (type: string): Precision | undefined =>
    commonHalf(products.filter((node) => weightsOf(node)?.dtype === type));
  const ofConvs = commonHalf(nodes.filter(({ operation: { kind } }) => kind === "conv" || kind === "convTranspose"));
  const stated = new Map<Kernel, Precision | undefined>([
    [linear.f16, ofWeights("f16")],
    [linear.bf16, ofWeights("bf16")],
    [linearBlocks, commonHalf(products)],
    [conv, ofConvs],
    [convTranspose, ofConvs],
  ]);
  return (kernel) => stated.get(kernel) ?? asked;
}
