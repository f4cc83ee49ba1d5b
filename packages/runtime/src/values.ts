// What crosses between a caller and a compiled function.
import { borrow, invalidArgument } from "@rt/base/internal";
import { elementTypeNamed, HalBufferView } from "@rt/hal/internal";
import { Ref, VmObject, type VmValue } from "@rt/vm/kit";
import { Tensor } from "./tensor.ts";

/** A tensor or another reference, or a scalar. An i64 result is always a bigint. */
export type Value = Ref | number | bigint | null;

/** Several results. Disposing it disposes them all. */
export type Results<Items extends readonly unknown[] = Tensor[]> = Items &
  Disposable & {
    dispose(): void;
    /** By the names that the module gives them. */
    readonly named: Readonly<Record<string, Items[number]>>;
  };

/** Makes its own reference, so that the caller may dispose the argument while the call runs. */
export function toVm(value: unknown, type: string, what: string): VmValue {
  if (type === "r") {
    if (value === null) return null;
    if (value instanceof Ref) return borrow<VmObject>(value, Ref, what).retain();
    throw invalidArgument(
      what,
      ArrayBuffer.isView(value) ? "a Tensor (wrap the array with tensor())" : "a Tensor",
      value,
    );
  }
  if (typeof value === "number" || typeof value === "bigint") return value;
  if (typeof value === "boolean" && type === "i") return Number(value);
  throw invalidArgument(what, "a number", value);
}

export function releaseAll(values: readonly VmValue[]): void {
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (value instanceof VmObject) value.release();
  }
}

/** The compiler's ONNX path returns unsigned elements as signless ones, which would read as negative. This releases `view` if it makes another. */
function asUnsigned(view: HalBufferView, unsigned: string): HalBufferView {
  if (`u${view.type.name}` !== unsigned) return view;
  const retyped = new HalBufferView(view.buffer, view.shape, elementTypeNamed(unsigned), view.encoding);
  view.release();
  return retyped;
}

/** The result owns the reference that `value` came with. `unsigned` is the element type that the module declares, where that is unsigned. */
export function fromVm(value: VmValue, type: string, unsigned?: string): Value {
  if (value instanceof HalBufferView) return new Tensor(unsigned ? asUnsigned(value, unsigned) : value);
  if (value instanceof VmObject) return value.toHandle();
  return type === "I" ? BigInt(value as number) : value;
}

export function asResults(values: Value[], names: readonly string[]): Results<Value[]> {
  const owned = values.slice();
  const dispose = (): void => {
    for (const value of owned) if (value instanceof Ref) value.dispose();
  };
  const named = Object.fromEntries(names.map((name, index) => [name, values[index]]));
  const extras = { dispose: { value: dispose }, [Symbol.dispose]: { value: dispose }, named: { value: named } };
  return Object.defineProperties(values, extras) as Results<Value[]>;
}
