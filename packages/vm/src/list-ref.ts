import { checkSize, invalidArgument } from "@rt/base/internal";
import type { ScalarType } from "./format/signature.ts";
import { VmList } from "./list.ts";
import { Ref, VmObject } from "./ref.ts";
import { fromCaller, toCaller, type Value } from "./values.ts";

function checkScalarType(type: ScalarType | undefined): ScalarType | undefined {
  if (type === undefined || ["i32", "i64", "f32", "f64"].includes(type)) return type;
  throw invalidArgument("type", '"i32", "i64", "f32" or "f64"', type);
}

/** A caller's reference to a `!vm.list`. */
export class ListRef extends Ref<VmList> {
  /** `elementType` is such as `"i32"` or `"vm.buffer"`. Without one, each element has its own type. */
  static from(values: readonly Value[] = [], elementType?: string): ListRef {
    if (!Array.isArray(values)) throw invalidArgument("values", "an array", values);
    if (typeof (elementType ?? "") !== "string") throw invalidArgument("elementType", "a type's name", elementType);
    const list = new VmList(elementType ?? null).toHandle();
    try {
      for (const value of values) list.push(value);
      return list;
    } catch (error) {
      list.dispose();
      throw error;
    }
  }

  get elementType(): string | undefined {
    return this.target.elementType ?? undefined;
  }

  get length(): number {
    return this.target.length;
  }

  /** New elements are zero or null. */
  resize(length: number): void {
    this.target.resize(checkSize("length", length));
  }

  /** A reference in the result is the caller's to dispose. */
  get(index: number): Value {
    const value = this.target.get(checkSize("index", index));
    return toCaller(value instanceof VmObject ? value.retain() : value, this.target.typeAt(index) === "i64");
  }

  /** In an untyped list, a scalar without a `type` is an i64 if it is a bigint, else an i32 if it fits, else an f64. */
  set(index: number, value: Value, type?: ScalarType): void {
    this.target.set(checkSize("index", index), fromCaller(value, "value"), checkScalarType(type));
  }

  push(value: Value, type?: ScalarType): void {
    this.target.push(fromCaller(value, "value"), checkScalarType(type));
  }

  /** The references in it are the caller's to dispose. */
  toArray(): Value[] {
    return Array.from({ length: this.length }, (_, index) => this.get(index));
  }
}
