// Gives the quantized steps of a graph to rt's integer kernels. It goes before the other fusions, to which quantized
// weights are only constants in f32.
import { cast } from "../../build/elementwise.ts";
import { emit } from "../../build/emit.ts";
import { hasOneElement } from "../../evaluate.ts";
import type { Graph, Node, Value } from "../../graph.ts";
import { type Pass, rewrite } from "../../passes/rewrite.ts";
import * as size from "../../sizes/index.ts";
import { fuseEndings } from "../endings.ts";
import { functionOf, soleUse } from "../match.ts";
import { fuseBlocks } from "./blocks.ts";
import { isZeroOf, matchDequantized, matchQuantized } from "./match.ts";
import { callIntegerProduct, matchIntegerProduct } from "./products.ts";
import { callQuantize, fuseExtreme } from "./quantize.ts";
import { Requantizer } from "./requantize.ts";

/** A sum of up to this many products of two differences of bytes is exact in f32. */
const EXACT_DEPTH = Math.floor(2 ** 24 / 255 ** 2);

/** Leaves a product in i32 to the kernels for f32, where that is exact, or where f32 is all that is wanted of it. */
function multiplyInFloats({ graph, operation, operands, results: [sums] }: Node, pass: Pass): Value | undefined {
  const parts = operands.map((operand) => matchDequantized(operand, pass.map));
  if (!parts.every((part) => part && isZeroOf(part.zero, part.codes.dtype))) return undefined;
  const depth = size.product(operands[1].shape.slice(operation.kind === "conv" ? 0 : -2, -1));
  const floats = emit(
    graph,
    operation,
    operands.map((operand) => cast(pass.map(operand), "f32")),
    { dtype: "f32", shape: sums.shape },
  );
  const next = soleUse(sums, pass);
  if (next?.dtype === "f32" && functionOf(next) === "cast") pass.claim(next, () => floats);
  return size.upperBound(depth) <= EXACT_DEPTH ? cast(floats, "i32") : undefined;
}

export function fuseQuantized(graph: Graph): void {
  const requantizer = new Requantizer();
  let isDynamic = false;
  rewrite(graph, (node, pass) => {
    const { operation, operands } = node;
    const [result] = node.results;
    if (result.isConstant || [result, ...operands].some(({ shape }) => shape.includes(0))) return undefined;
    // A zero point is spelled as a quantized number too.
    const quantized = hasOneElement(result.shape) ? undefined : matchQuantized(result);
    isDynamic ||= quantized?.scale.isConstant === false;
    if (quantized) return requantizer.fuse(result, quantized, pass) ?? callQuantize(quantized, result.dtype, pass);
    if (operation.kind !== "matmul" && operation.kind !== "conv") return undefined;

    const product = matchIntegerProduct(node, pass);
    if (product) {
      requantizer.note(product, pass);
      const build = (): Value =>
        fuseEndings(product.result, true, pass, (ending) => callIntegerProduct(product, ending), product);
      if (product.result === result) return build();
      if (pass.claim(product.result, build)) return undefined;
    }
    if (result.dtype === "i32") return multiplyInFloats(node, pass);
    return operation.kind === "matmul" && result.dtype === "f32"
      ? fuseBlocks(node, operation.mayRound ?? false, pass)
      : undefined;
  });
  if (isDynamic) rewrite(graph, ({ results: [result] }, pass) => fuseExtreme(result, pass));
}
