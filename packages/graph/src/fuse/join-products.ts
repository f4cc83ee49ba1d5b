// Makes one product of those that take one input and are then split into heads: the queries, keys and values of attention.
import { Activation } from "@rt/kernels/internal";
import { add, cast, mul } from "../build/elementwise.ts";
import { concat, repeatTo, reshape, sliceAxis } from "../build/layout.ts";
import { matmul } from "../build/reductions.ts";
import { scalar } from "../build/sources.ts";
import type { Graph, Node, Value } from "../graph.ts";
import { type Pass, rewrite } from "../passes/rewrite.ts";
import * as size from "../sizes/index.ts";
import { type Ending, endingsOf } from "./endings.ts";
import { soleUse } from "./match.ts";
import { weightsOf } from "./products.ts";

interface Projection extends Pick<Ending, "result" | "bias"> {
  readonly node: Node;
  readonly weights: Value;
}

function matchProjection(node: Node, pass: Pass): Projection | undefined {
  const weights = weightsOf(node);
  const ending = weights && endingsOf(node.results[0], weights.dtype === "f32", pass).at(-1);
  if (!weights || !ending || ending.residual || ending.activation !== Activation.none) return undefined;
  if (soleUse(ending.result, pass)?.node.operation.kind !== "reshape") return undefined;
  return { ...ending, node, weights: ending.scale ? mul(weights, ending.scale) : weights };
}

function join(x: Value, parts: readonly Projection[]): Value {
  const { graph } = x;
  graph.origins = parts.flatMap(({ node }) => node.origins);
  const product = matmul(
    x,
    cast(
      concat(
        parts.map(({ weights }) => weights),
        1,
      ),
      "f32",
    ),
  );
  if (parts.every(({ bias }) => !bias)) return product;
  const biases = parts.map(({ bias = scalar(graph, "f32", 0), weights }) => repeatTo(bias, weights.shape.slice(1)));
  return add(product, concat(biases, 0));
}

export function joinProducts(graph: Graph): void {
  const seen = new Set<Value>();
  rewrite(graph, (node, pass) => {
    const [x] = node.operands;
    const own = node.operation.kind === "matmul" && !seen.has(x) ? matchProjection(node, pass) : undefined;
    if (!own) return undefined;
    seen.add(x);
    const siblings = pass
      .users(x)
      .filter((user) => user && user !== node && user.operands[0] === x && pass.isInBlock(user));
    const others = siblings.reverse().flatMap((user) => matchProjection(user as Node, pass) ?? []);
    const parts = [own, ...others.filter(({ weights }) => weights.dtype === own.weights.dtype)];
    if (parts.length === 1) return undefined;

    const joined = join(pass.map(x), parts);
    const partOf = (index: number): Value => {
      const widths = parts.map(({ weights }) => weights.shape[1]);
      return reshape(sliceAxis(joined, -1, size.sum(widths.slice(0, index)), widths[index]), parts[index].result.shape);
    };
    parts.forEach(({ result }, index) => pass.claim(result, () => partOf(index)));
    return own.result === node.results[0] ? partOf(0) : undefined;
  });
}
