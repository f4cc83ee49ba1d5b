import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import { addon } from "../native.ts";
import type { ArrayTypes, KernelImport, ParameterType, ScalarTypes } from "./define.ts";

const ARRAYS = {
  "i8[]": Int8Array,
  "i16[]": Int16Array,
  "i32[]": Int32Array,
  "i64[]": BigInt64Array,
  "f32[]": Float32Array,
  "f64[]": Float64Array,
} satisfies Record<keyof ArrayTypes, unknown>;

type ArrayClass = (typeof ARRAYS)[keyof ArrayTypes];

/** Reads an argument from the structure in which a kernel passes them all. */
type Reader = (structure: ArrayBuffer) => unknown;

function arrayClassOf(type: keyof ScalarTypes): ArrayClass {
  const name = type === "index" ? "i64[]" : (`${type}[]` as const);
  if (Object.hasOwn(ARRAYS, name)) return ARRAYS[name];
  throw invalidArgument("an import's type", `index, one of ${Object.keys(ARRAYS).join(", ")}, or its element`, type);
}

/** Lays the structure out as C does: the result first, and each field at a multiple of its size. */
class Layout {
  #size = 0;

  field(type: keyof ScalarTypes): (structure: ArrayBuffer) => InstanceType<ArrayClass> {
    const Elements = arrayClassOf(type);
    const offset = Math.ceil(this.#size / Elements.BYTES_PER_ELEMENT) * Elements.BYTES_PER_ELEMENT;
    this.#size = offset + Elements.BYTES_PER_ELEMENT;
    return (structure) => new Elements(structure, offset, 1);
  }

  parameter(type: ParameterType): Reader {
    if (!Object.hasOwn(ARRAYS, type)) {
      const field = this.field(type as keyof ScalarTypes);
      return (structure) => (type === "index" ? Number(field(structure)[0]) : field(structure)[0]);
    }
    const Elements = ARRAYS[type as keyof ArrayTypes];
    const [pointer, offset] = [this.field("i64"), this.field("i64")];
    return (structure) => {
      const address = Number(pointer(structure)[0]) + Number(offset(structure)[0]) * Elements.BYTES_PER_ELEMENT;
      const memory = addon().viewKernelMemory(address);
      return new Elements(memory, 0, Math.floor(memory.byteLength / Elements.BYTES_PER_ELEMENT));
    };
  }
}

export function isKernelImport(value: unknown): value is KernelImport {
  const { parameters, run } = Object(value) as Partial<KernelImport>;
  return Array.isArray(parameters) && typeof run === "function";
}

/** Gives the function that calls an import with the arguments at an address. */
export function bindImport({ parameters, result, run }: KernelImport): (address: number) => void {
  const layout = new Layout();
  const resultField = result && layout.field(result);
  const readers = parameters.map((type) => layout.parameter(type));
  const resultKind = result === "i64" ? "bigint" : "number";
  return (address) => {
    const structure = readers.length > 0 || resultField ? addon().viewKernelMemory(address) : new ArrayBuffer(0);
    const value = run(...(readers.map((read) => read(structure)) as never));
    if (value instanceof Promise) {
      value.catch(() => {});
      throw new RtError("INVALID_ARGUMENT", "an import must be synchronous, but this returned a promise");
    }
    if (!resultField) return;
    if (typeof value !== resultKind) throw invalidArgument("the result", `a ${resultKind}`, value);
    resultField(structure)[0] = result === "index" ? BigInt(value as number) : (value as number);
  };
}
