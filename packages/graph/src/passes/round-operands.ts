// Where tensor cores would round the left operand of a large product, the step before it does that, once.
import {
  HALVES,
  type Half,
  type Kernel,
  linear,
  linearOfHalves,
  type Precision,
  ROUNDING_KERNELS,
} from "@rt/kernels/internal";
import { cast } from "../build/elementwise.ts";
import { emit } from "../build/emit.ts";
import { reshape } from "../build/layout.ts";
import type { Graph, Value } from "../graph.ts";
import * as size from "../sizes/index.ts";
import { type Pass, rewrite } from "./rewrite.ts";

/** With fewer, a product of a few rows takes little longer than the launch that rounding may add. */
const MIN_WEIGHTS = 1 << 22;

/** A kernel whose result has no other use rounds it itself. The compiler fuses the cast with steps of its own. */
function rounded(x: Value, type: Half, pass: Pass): Value {
  const { operation, operands } = x.node;
  const isPrivate = pass.isInBlock(x.node) && new Set(pass.users(x)).size === 1;
  if (isPrivate && operation.kind === "reshape") return reshape(rounded(operands[0], type, pass), x.shape);
  const kernel = operation.kind === "kernel" && isPrivate && ROUNDING_KERNELS.get(operation.kernel)?.[type];
  if (!kernel) return cast(pass.map(x), type);
  const { origins } = x.graph;
  x.graph.origins = x.node.origins;
  const result = emit(x.graph, { ...operation, kernel }, operands.map(pass.map), { dtype: type, shape: x.shape });
  x.graph.origins = origins;
  return result;
}

export function roundOperands(graph: Graph, precisionOf: (kernel: Kernel) => Precision): void {
  rewrite(graph, ({ operation, operands, results: [result] }, pass) => {
    if (operation.kind !== "kernel") return undefined;
    const type = HALVES.find((half) => operation.kernel === linear[half] && precisionOf(linear[half]) === half);
    if (!type) return undefined;
    const named = Object.fromEntries(operation.kernel.scalars.map((name, index) => [name, operation.scalars[index]]));
    const [[x], depth, columns] = [operands, named.depth as number, named.columns as number];
    const isDense = named.xOffset === 0 && (named.rows === 1 || named.xRowStride === depth);
    if (!isDense || !size.same(size.product(x.shape), size.mul(named.rows, depth))) return undefined;
    if (depth % 8 !== 0 || depth * columns < MIN_WEIGHTS) return undefined;
    // An absent tensor is passed as x, which must not stay alive for that.
    const half = rounded(x, type, pass);
    const isUsed = [true, true, named.hasBias !== 0, named.residualMode !== 0];
    const given = operands.map((each, index) => (index > 0 && isUsed[index] ? pass.map(each) : half));
    const kernel = linearOfHalves[type];
    return emit(graph, { ...operation, kernel, scalars: kernel.scalars.map((name) => named[name]) }, given, result);
  });
}
