import { RtError } from "@rt/base";
import { Block, type Graph, type Value } from "../graph.ts";
import { epochOf, fromAtom, type Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import { check, invalid } from "./checks.ts";
import { emitNode } from "./emit.ts";
import { HUGE_SIZE } from "./sources.ts";

function checkAlike(first: readonly Value[], second: readonly Value[], what: string): void {
  if (first.length !== second.length) throw invalid(`${what} have ${first.length} and ${second.length} values`);
  first.forEach(({ dtype, rank }, index) => {
    const other = second[index];
    if (dtype !== other.dtype) throw invalid(`${what} have ${dtype} and ${other.dtype} in value ${index}`);
    if (rank !== other.rank)
      throw new RtError("UNIMPLEMENTED", `${what} have the ranks ${rank} and ${other.rank} in value ${index}`);
  });
}

/** One side of a branch, whose block is still open. */
export interface Arm<Result> {
  readonly result: Result;
  within<Built>(build: () => Built): Built;
}

/** Ends a branch with the values that each arm gives, and returns those that come out of it. */
export type Merge = (onTrue: Value[], onFalse: Value[]) => Value[];

/** The arm, or why no call can get through it. */
function buildArm<Result>(graph: Graph, block: Block, build: () => Result): Arm<Result> | RtError {
  try {
    return { result: graph.within(block, build), within: (more) => graph.within(block, more) };
  } catch (error) {
    if (error instanceof RtError && (error.code === "INVALID_ARGUMENT" || error.code === "OUT_OF_RANGE")) return error;
    throw error;
  }
}

/** As `branch`, for results of any kind. Where both arms remain, `join` must call `merge` once. */
export function branchWith<Result>(
  graph: Graph,
  given: Size,
  onTrue: () => Result,
  onFalse: () => Result,
  join: (arms: readonly [Arm<Result>, Arm<Result>], merge: Merge) => Result,
): Result {
  const condition = graph.resolve(given);
  if (typeof condition === "number") return condition ? onTrue() : onFalse();
  const start = graph.nextId();
  const blocks = [new Block(graph.block), new Block(graph.block)] as const;
  const [first, second] = [buildArm(graph, blocks[0], onTrue), buildArm(graph, blocks[1], onFalse)];
  if (first instanceof RtError && second instanceof RtError) throw first;
  if (first instanceof RtError || second instanceof RtError) {
    const { message, code } = (first instanceof RtError ? first : second) as RtError;
    check(graph, first instanceof RtError ? size.not(condition) : condition, message, code);
    return first instanceof RtError ? onFalse() : onTrue();
  }
  return join([first, second], (...results) => {
    checkAlike(...results, "the two branches");
    [blocks[0].results, blocks[1].results] = results;
    const types = results[0].map(({ dtype }, index) => {
      const [a, b] = blocks.map((block) => graph.within(block, () => block.results[index].shape));
      const shape = a.map((each, axis) =>
        size.same(each, b[axis]) && epochOf(each) < start
          ? each
          : fromAtom(graph.symbol(`dimension ${axis} of a branch's result`)),
      );
      return { dtype, shape };
    });
    return [...emitNode(graph, { kind: "if", condition, blocks }, [], types).results];
  });
}

/** The values of `onTrue` where the condition is 1, and of `onFalse` where it is 0. Each may be built more than once. */
export function branch(graph: Graph, condition: Size, onTrue: () => Value[], onFalse: () => Value[]): Value[] {
  return branchWith(graph, condition, onTrue, onFalse, ([first, second], merge) => merge(first.result, second.result));
}

export interface LoopStep {
  readonly carried: Value[];
  /** 0 ends the loop. The default is 1. */
  readonly goesOn?: Size;
}

/** Runs `body` up to `limit` times, and gives the last carried values. Their sizes may change, but not their ranks. */
export function loop(
  graph: Graph,
  limit: Size | undefined,
  initial: readonly Value[],
  body: (iteration: Size, carried: Value[]) => LoopStep,
): Value[] {
  const changes = initial.map(({ rank }) => Array<boolean>(rank).fill(false));
  const typeOf = ({ dtype, shape }: Value, index: number): Pick<Value, "dtype" | "shape"> => ({
    dtype,
    shape: shape.map((each, axis) =>
      changes[index][axis] ? fromAtom(graph.symbol(`dimension ${axis} of a loop's value`)) : each,
    ),
  });
  // Sizes are taken to stay as they are, until a try shows that they do not.
  for (;;) {
    const block = new Block(graph.block);
    const counter = graph.symbol("the number of the iteration");
    const types = initial.map(typeOf);
    const holds = graph.within(block, () => {
      const parameters = types.map((type) => graph.parameter(type));
      const { carried, goesOn = 1 } = body(fromAtom(counter), [...parameters]);
      checkAlike(parameters, carried, "the start and the end of an iteration");
      [block.results, block.goesOn] = [carried, goesOn];
      const count = changes.flat().filter(Boolean).length;
      carried.forEach(({ shape }, index) =>
        shape.forEach((each, axis) => (changes[index][axis] ||= !size.same(each, parameters[index].shape[axis]))),
      );
      return count === changes.flat().filter(Boolean).length;
    });
    if (!holds) continue;
    const operation = { kind: "loop", limit: limit ?? HUGE_SIZE, counter, blocks: [block] } as const;
    return [...emitNode(graph, operation, initial, initial.map(typeOf)).results];
  }
}
