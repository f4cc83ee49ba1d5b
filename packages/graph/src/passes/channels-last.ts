// Keeps the channels last from one convolution to the next. A front end whose tensors have them second puts a transpose on
// each side of a convolution. This moves the one behind it past the operations that follow, until it meets the next.
import { beforeBroadcast, emit } from "../build/emit.ts";
import { axesOf, moveAxis, repeatTo, reshape, withRank } from "../build/layout.ts";
import type { Graph, Node, Value } from "../graph.ts";
import type { Operation } from "../operations.ts";
import * as size from "../sizes/index.ts";
import { rewrite } from "./rewrite.ts";

const WINDOWS: readonly Operation["kind"][] = ["conv", "convTranspose", "pool"];

/** Moves what a list has for the second axis to its end. */
const secondLast = <Item>(list: readonly Item[]): Item[] => [...list.toSpliced(1, 1), list[1]];

function toChannelsLast(value: Value, rank: number): Value {
  const source = beforeBroadcast(value);
  if (source === value) return moveAxis(withRank(value, rank), 1, -1);
  return repeatTo(toChannelsLast(source, rank), secondLast(withRank(value, rank).shape));
}

/** The same operation on operands that have their channels last, where there is one. */
function permuted(operation: Operation, rank: number): Operation | undefined {
  const placeOf = (axis: number): number => secondLast(axesOf(rank)).indexOf(axis);
  switch (operation.kind) {
    case "elementwise":
    case "broadcast":
      return operation;
    case "slice":
    case "insert":
      return { ...operation, starts: secondLast(operation.starts), steps: secondLast(operation.steps) as number[] };
    case "concat":
      return { ...operation, axis: placeOf(operation.axis) };
    case "reduce":
      return { ...operation, axes: operation.axes.map(placeOf).sort((a, b) => a - b) };
    case "gather":
      if (operation.axes[1] !== 1) return undefined;
      return {
        ...operation,
        axes: secondLast(operation.axes).map((axis) => (axis === "indexed" ? axis : placeOf(axis))),
      };
    default:
      return undefined;
  }
}

export function keepChannelsLast(graph: Graph): void {
  const moved = new Set<Value>();
  function hasChannelsLastSource({ node: { operation, operands }, rank }: Value): boolean {
    if (operation.kind !== "transpose" || secondLast(operation.permutation).some((axis, index) => axis !== index))
      return false;
    return rank >= 3 && (moved.has(operands[0]) || WINDOWS.includes(operands[0].node.operation.kind));
  }

  function move({ operation, results: [result] }: Node, operands: readonly Value[]): Value | undefined {
    const { dtype, rank, shape } = result;
    const leader = (operation.kind === "gather" ? operands.slice(0, 1) : operands).find(hasChannelsLastSource);
    if (!leader || rank < 3) return undefined;
    if (operation.kind === "reshape") {
      const keepsChannels = size.sameShape(shape.slice(0, 2), leader.shape.slice(0, 2));
      return keepsChannels ? reshape(leader.node.operands[0], secondLast(shape)) : undefined;
    }
    const same = leader.rank === rank ? permuted(operation, rank) : undefined;
    return (
      same &&
      emit(
        graph,
        same,
        operands.map((operand) => toChannelsLast(operand, rank)),
        { dtype, shape: secondLast(shape) },
      )
    );
  }

  rewrite(graph, (node, pass) => {
    const result = move(node, node.operands.map(pass.map));
    if (result) moved.add(result);
    return result && moveAxis(result, -1, 1);
  });
}
