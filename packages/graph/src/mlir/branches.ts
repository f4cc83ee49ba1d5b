// What a branch passes from one block to another, in forms that the compiler does not get wrong.
import { withoutOnes } from "../build/emit.ts";
import type { Value } from "../graph.ts";
import { same, upperBound } from "../sizes/formula.ts";
import { type Tensor, typeOf } from "./code.ts";
import type { FunctionWriter } from "./tensors.ts";

/** A bound from here on holds for every size in practice. */
const NO_BOUND = 2 ** 32;

export const declaredType = ({ dtype, declaredShape }: Value): Omit<Tensor, "name"> => ({
  dtype,
  sizes: withoutOnes(declaredShape),
});

/** A call that does nothing, and that the compiler neither moves nor removes. */
export function writeOpaqueCall(code: FunctionWriter): void {
  code.declarations.add(`  util.func private @opaque() attributes {inlining_policy = #util.inline.never} {
    %zero = arith.constant 0 : index
    %kept = util.optimization_barrier %zero : index
    util.return
  }`);
  code.statement("util.call @opaque() : () -> ()");
}

/**
 * A 0 whose value the compiler does not know. Where one branch passes a size with small bounds and another one with none,
 * it may keep the first bounds for the size of an allocation (`util.align`), so that values overlap in memory.
 */
export function writeOpaqueZero(code: FunctionWriter): string {
  return code.once(`util.optimization_barrier ${code.size(0)} : index`);
}

/** A copy whose sizes have no bounds for the compiler, in its memory as in its shape. */
function writeUnbounded(code: FunctionWriter, own: Tensor, type: Omit<Tensor, "name">): string {
  const sizes = own.sizes
    .filter((_, axis) => typeof type.sizes[axis] !== "number")
    .map((each) => code.define(`arith.addi ${code.size(each)}, ${writeOpaqueZero(code)} : index`));
  const empty = code.define(`tensor.empty(${sizes.join(", ")}) : ${typeOf(type)}`);
  if (own.sizes.includes(0)) return empty;
  const place = [own.sizes.map(() => 0), own.sizes, own.sizes.map(() => 1)].map((list) => code.mixedList(list));
  return code.define(
    `tensor.insert_slice ${own.name} into ${empty}${place.join(" ")} : ${typeOf(own)} into ${typeOf(type)}`,
  );
}

/** A value in the type of another, whose sizes may be dynamic where its own are not. */
export function writeAs(code: FunctionWriter, value: Value, like: Value): string {
  const type = declaredType(like);
  const own = code.reshape(
    code.tensor(value),
    value.shape.filter((_, axis) => like.declaredShape[axis] !== 1),
  );
  const isBounded = own.sizes.some(
    (each, axis) =>
      typeof type.sizes[axis] !== "number" && !same(each, type.sizes[axis]) && upperBound(each) < NO_BOUND,
  );
  if (isBounded) return writeUnbounded(code, own, type);
  const [from, to] = [typeOf(own), typeOf(type)];
  return from === to ? own.name : code.define(`tensor.cast ${own.name} : ${from} to ${to}`);
}
