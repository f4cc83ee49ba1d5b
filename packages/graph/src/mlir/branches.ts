// What a branch passes from one block to another, in forms that the compiler does not get wrong.
import { withoutOnes } from "../build/emit.ts";
import type { Value } from "../graph.ts";
import { atomOf, same, type Size, upperBound } from "../sizes/formula.ts";
import { type Tensor, typeOf } from "./code.ts";
import { sliceOf } from "./operations.ts";
import type { FunctionWriter } from "./tensors.ts";

/** A bound from here on holds for every size in practice. */
const NO_BOUND = 2 ** 32;

type TensorType = Omit<Tensor, "name">;

const declaredType = ({ dtype, declaredShape }: Value): TensorType => ({
  dtype,
  sizes: withoutOnes(declaredShape),
});

/** Those of `sizes` whose axes are dynamic in `type`. */
const dynamicIn = (type: TensorType, sizes: readonly Size[]): Size[] =>
  sizes.filter((_, axis) => typeof type.sizes[axis] !== "number");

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

/**
 * A tensor is passed with its dynamic sizes. Without them, the compiler takes its sizes from any step that uses it, also
 * from one after a loop, whose checks do not hold inside.
 */
export function passedTypes(value: Value): string[] {
  const type = declaredType(value);
  return [typeOf(type), ...dynamicIn(type, type.sizes).map(() => "index")];
}

/** A copy whose sizes have no bounds for the compiler, in its memory as in its shape. */
function writeUnbounded(code: FunctionWriter, own: Tensor, type: TensorType): string[] {
  const sizes = dynamicIn(type, own.sizes).map((each) =>
    code.define(`arith.addi ${code.size(each)}, ${writeOpaqueZero(code)} : index`),
  );
  const empty = code.define(`tensor.empty(${sizes.join(", ")}) : ${typeOf(type)}`);
  if (own.sizes.includes(0)) return [empty, ...sizes];
  const origin = own.sizes.map(() => 0);
  const place = sliceOf(code, type.sizes, origin, own.sizes);
  const types = `${typeOf(own)} into ${typeOf(type)}`;
  return [code.define(`tensor.insert_slice ${own.name} into ${empty}${place} : ${types}`), ...sizes];
}

/** A value in the `passedTypes` of another, whose sizes may be dynamic where its own are not. */
export function writePassed(code: FunctionWriter, value: Value, like: Value): string[] {
  const type = declaredType(like);
  const own = code.reshape(
    code.tensor(value),
    value.shape.filter((_, axis) => like.declaredShape[axis] !== 1),
  );
  const [sizes, declared] = [own.sizes, type.sizes].map((each) => dynamicIn(type, each));
  if (sizes.some((each, index) => !same(each, declared[index]) && upperBound(each) < NO_BOUND))
    return writeUnbounded(code, own, type);
  const [from, to] = [typeOf(own), typeOf(type)];
  const name = from === to ? own.name : code.define(`tensor.cast ${own.name} : ${from} to ${to}`);
  return [name, ...sizes.map((each) => code.size(each))];
}

/** Names the values that a block's parameters hold, and binds the symbols that their shapes define. */
export function receive(code: FunctionWriter, values: readonly Value[], parameters: readonly string[]): void {
  let next = 0;
  for (const value of values) {
    const [type, name] = [declaredType(value), parameters[next++]];
    const sizes = dynamicIn(type, type.sizes);
    for (const each of sizes) {
      const [atom, passed] = [atomOf(each), parameters[next++]];
      if (atom?.kind === "symbol" && !code.recall(atom.key)) code.bind(atom, passed);
    }
    const tied = sizes.length > 0 ? code.define(`flow.tensor.tie_shape ${name} : ${code.shapedType(type)}`) : name;
    code.remember(value, { ...type, name: tied });
  }
}
