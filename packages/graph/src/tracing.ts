// Gives values the names that they have in the model, so that a call can show them.
import { beforeBroadcast, emitNode } from "./build/emit.ts";
import { isFloat, readerOf } from "./dtype.ts";
import { evaluate } from "./evaluate.ts";
import type { Origin, Value } from "./graph.ts";

export interface NamedValue {
  readonly name: string;
  /** An input of the model has none. */
  readonly origin: Origin | undefined;
  readonly inputs: readonly NamedValue[];
  /** It comes of wider integers than bytes, booleans and small constants alone. */
  readonly isMask: boolean;
  /** One of its node's constants is infinite, or the lowest number, as those of masks are. */
  readonly hasExtremeConstant: boolean;
}

/** Beyond this, a constant of floats is taken for weights. */
const MAX_MASK_CONSTANT = 64;

function isExtreme(constant: Value): boolean {
  const { dtype } = constant;
  const elements = evaluate(beforeBroadcast(constant));
  const [read, bound] = [readerOf(dtype, elements), dtype === "f16" ? 3e4 : 1e38];
  let found = false;
  for (let index = 0; index < elements.length; index++) {
    const size = Math.abs(read(index) as number);
    if (size >= bound) found = true;
    else if (size !== 0 && size !== 1) return false;
  }
  return found;
}

export class Tracer {
  readonly #names = new Map<Value, NamedValue>();

  /** `operands` are the inputs of the node that gave `value`. */
  trace(name: string, value: Value, operands: readonly Value[]): void {
    const { graph, dtype, node } = value;
    if (value.isConstant || node.operation.kind === "sizes" || this.#names.has(value)) return;
    const isInput = node.operation.kind === "parameter";
    const floats = operands.filter((operand) => isFloat(operand.dtype));
    const isSmall = (each: Value): boolean =>
      (beforeBroadcast(each).shape as number[]).reduce((a, b) => a * b, 1) <= MAX_MASK_CONSTANT;
    // Bytes are quantized activations or pixels.
    const hasBytes = operands.some((each) => !each.isConstant && (each.dtype === "i8" || each.dtype === "ui8"));
    const named = {
      name,
      origin: isInput ? undefined : graph.origins[0],
      inputs: operands.flatMap((operand) => this.#names.get(operand) ?? []),
      isMask:
        !isFloat(dtype) ||
        (!isInput &&
          !hasBytes &&
          floats.every((each) => (each.isConstant ? isSmall(each) : this.#names.get(each)?.isMask))),
      hasExtremeConstant: floats.some((each) => each.isConstant && isExtreme(each)),
    };
    this.#names.set(value, named);
    if (dtype !== "i1") emitNode(graph, { kind: "trace", named }, [value], [], true);
  }
}
