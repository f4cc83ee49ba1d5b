// What must hold of sizes: proven now, or else checked in each call.
import { RtError, type StatusCode } from "@rt/base";
import type { Graph } from "../graph.ts";
import type { Failure } from "../operations.ts";
import { substitute, symbolsIn } from "../sizes/facts.ts";
import { atomOf, fromAtom, type Size, type SizeSymbol } from "../sizes/formula.ts";
import { broadcast, broadcastOperands } from "../sizes/functions.ts";
import * as size from "../sizes/index.ts";
import { emitNode } from "./emit.ts";

export function invalid(problem: string): RtError {
  return new RtError("INVALID_ARGUMENT", problem);
}

/** For a model that could be built if more were known of its inputs. */
export function dependsOnCall(problem: string): RtError {
  return new RtError("FAILED_PRECONDITION", `${problem}; fix its inputs with the option inputs or dimensions`);
}

export function failureOf(graph: Graph, code: StatusCode, problem: string): Failure {
  return { code, message: graph.origins.length > 0 ? `${graph.origins[0].label}: ${problem}` : problem };
}

/** Throws where `condition` is always 0, and fails those calls in which it is. */
export function check(
  graph: Graph,
  given: Size,
  problem: string | (() => string),
  code: StatusCode = "INVALID_ARGUMENT",
): void {
  const condition = graph.resolve(given);
  if (size.lowerBound(condition) > 0) return;
  const message = typeof problem === "string" ? problem : problem();
  if (condition === 0) throw new RtError(code, message);
  emitNode(graph, { kind: "check", condition, failure: failureOf(graph, code, message) }, [], []);
}

/** `what` names the two, as in `the inner dimensions`. Returns the size that both then have. */
export function checkEqual(graph: Graph, first: Size, second: Size, what: string): Size {
  const [a, b] = [graph.resolve(first), graph.resolve(second)];
  if (size.same(a, b)) return a;
  check(graph, size.equal(a, b), () => `${what} must agree, but ${size.describe(a)} differs from ${size.describe(b)}`);
  graph.block.facts.learnEqual(a, b);
  return graph.resolve(typeof b === "number" ? b : a);
}

/** Checks that a size is not negative, and returns it in a form from which that can be seen. */
export function checkedSize(graph: Graph, given: Size, what: string): Size {
  const resolved = graph.resolve(given);
  check(graph, size.atMost(0, resolved), () => `${what} is ${size.describe(resolved)}, which is negative`);
  return size.max(resolved, 0);
}

/** Dimensions with one name are held to be equal only once they meet, since some files use a name for several. */
function agreeByName(graph: Graph, a: Size, b: Size, what: string): void {
  const first = new Map<string, SizeSymbol>();
  const named = symbolsIn([b, a]).filter(({ name }) => name !== undefined);
  for (const symbol of named) if (!first.has(symbol.name as string)) first.set(symbol.name as string, symbol);
  if (first.size === named.length) return;
  const representative = ({ name }: SizeSymbol): Size => fromAtom(first.get(name as string) as SizeSymbol);
  const [left, right] = [a, b].map((each) =>
    substitute(each, (atom) => {
      const isOther = atom.kind === "symbol" && atom.name !== undefined && first.get(atom.name)?.key !== atom.key;
      return isOther ? representative(atom) : undefined;
    }),
  );
  if (!size.same(left, right) && !limitOf(left, right) && !limitOf(right, left)) return;
  for (const symbol of named) checkEqual(graph, representative(symbol), fromAtom(symbol), what);
}

/** Where `part` is `whole` with an upper limit, as is the length of `table[:whole]`: that limit. */
function limitOf(part: Size, whole: Size): Size | undefined {
  const atom = atomOf(part);
  const index = atom?.kind === "min" ? atom.operands.findIndex((operand) => size.same(operand, whole)) : -1;
  return atom?.kind === "min" && index >= 0 ? atom.operands[1 - index] : undefined;
}

/** The size of two axes that broadcast to each other. */
export function checkBroadcast(graph: Graph, first: Size, second: Size, what: string): Size {
  if (first === 1 || second === 1 || size.same(first, second)) return first === 1 ? second : first;
  agreeByName(graph, first, second, what);
  const [a, b] = [graph.resolve(first), graph.resolve(second)];
  const isNeverOne = (each: Size): boolean => size.equal(each, 1) === 0;
  const isOneOnlyWith = (part: Size, whole: Size): boolean => size.lowerBound(limitOf(part, whole) ?? 0) > 1;
  if (size.same(a, b) || (isNeverOne(a) && isNeverOne(b)) || isOneOnlyWith(a, b) || isOneOnlyWith(b, a)) {
    return checkEqual(graph, a, b, what);
  }
  const includes = (whole: Size, part: Size): boolean =>
    broadcastOperands(part).every((each) => broadcastOperands(whole).some((other) => size.same(each, other)));
  if (!includes(a, b) && !includes(b, a)) {
    const fits = size.or(size.equal(a, b), size.or(size.equal(a, 1), size.equal(b, 1)));
    check(graph, fits, () => `${what} must agree or be 1, but ${size.describe(a)} differs from ${size.describe(b)}`);
  }
  // What is cut to a size can only be repeated to it.
  const whole = limitOf(a, b) ? b : limitOf(b, a) ? a : undefined;
  if (whole === undefined) return broadcast([a, b]);
  check(graph, size.or(size.equal(a, b), size.less(0, size.min(a, b))), () => `${what} must agree, but one is 0`);
  return whole;
}

/** The shape that several broadcast to, aligned at their last axes. */
export function checkBroadcastShapes(graph: Graph, shapes: readonly (readonly Size[])[]): Size[] {
  const rank = Math.max(0, ...shapes.map(({ length }) => length));
  const joined = Array.from({ length: rank }, (_, axis) =>
    shapes.reduce<Size>((sofar, shape) => {
      const own = graph.resolve(shape.at(axis - rank) ?? 1);
      return checkBroadcast(graph, sofar, own, `the operands' sizes in dimension ${axis}`);
    }, 1),
  );
  return joined.map((each) => graph.resolve(each));
}

/** Counts a negative axis from the end. */
export function checkAxis(axis: number, rank: number): number {
  if (Number.isInteger(axis) && axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  throw invalid(`the axis ${axis} is out of range for a tensor of rank ${rank}`);
}
