// Chooses the CUDA forms that each kernel may launch.
import { RtError } from "@rt/base";
import { cudaPlannerOf, type Kernel, type Launch, type Precision, type Signature } from "@rt/kernels/internal";
import { check } from "../build/checks.ts";
import { emit } from "../build/emit.ts";
import type { Graph, Node, Value } from "../graph.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { rewrite } from "./rewrite.ts";

/** Those that some call may take, and what must be below 2^31 for them. */
export function launchesOf(
  kernel: Signature,
  scalars: readonly Size[],
  precision: Precision,
): [Launch<Size>[], Size[]] {
  const planner = cudaPlannerOf(kernel);
  if (!planner) throw new RtError("UNIMPLEMENTED", `${kernel.symbol} has no CUDA form; compile with kernels: false`);
  const named = Object.fromEntries(kernel.scalars.map((name, index) => [name, scalars[index]]));
  const { launches, counts = [] } = planner<Size>(named, size, precision);
  const last = launches.findIndex(({ suits }) => size.lowerBound(suits) > 0);
  return [launches.slice(0, last + 1).filter(({ suits }) => size.upperBound(suits) > 0), [...counts]];
}

/** What a `failIf` reduces. The kernel that checks it does that itself. */
export function flagsOf({ operands: [isAnyWrong] }: Node): Value {
  const { operation, operands } = isAnyWrong.node;
  return operation.kind === "reduce" && operation.fn === "max" ? operands[0] : isAnyWrong;
}

export function planLaunches(graph: Graph, precisionOf: (kernel: Kernel) => Precision): void {
  const checkCount = (count: Size): void => {
    const problem = "a count of elements is 2^31 or more, which rt's kernels do not take; compile with kernels: false";
    check(graph, size.less(count, 2 ** 31), problem, "OUT_OF_RANGE");
  };
  rewrite(graph, ({ operation, operands, results: [result] }, pass) => {
    if (operation.kind !== "kernel") return undefined;
    const { kernel, scalars } = operation;
    const [launches, counts] = launchesOf(kernel, scalars, precisionOf(kernel));
    counts.forEach(checkCount);
    return emit(graph, { ...operation, launches }, operands.map(pass.map), result);
  });
  for (const node of graph.body.nodes.filter(({ operation }) => operation.kind === "failIf")) {
    graph.origins = node.origins;
    checkCount(size.product(flagsOf(node).shape));
  }
}
