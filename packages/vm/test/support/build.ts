// Writes unzipped modules by hand, by the slots of schema/module.fbs.
import { Builder } from "flatbuffers";
import { encode, type Line } from "./encode.ts";

export interface FunctionSource {
  /** A function with a name is exported. */
  readonly name?: string;
  readonly signature?: string;
  readonly code: readonly Line[] | Uint8Array;
  readonly slots?: number;
  readonly refs?: number;
}

export interface ModuleSource {
  readonly name?: string;
  readonly version?: number;
  readonly bytecode?: readonly [major: number, minor: number];
  readonly features?: number;
  readonly dependencies?: readonly (readonly [name: string, minimumVersion: number, optional?: boolean])[];
  readonly imports?: readonly (readonly [name: string, signature: string, optional?: boolean])[];
  /** Bytes to embed, or where they are after the flatbuffer. */
  readonly rodata?: readonly (Uint8Array | { readonly offset: number; readonly length: number })[];
  readonly globalBytes?: number;
  readonly globalRefs?: number;
  readonly functions: readonly FunctionSource[];
}

/** A number is a 32-bit field, and a bigint a 64-bit one. */
type Field = number | bigint | string | { readonly at: number } | undefined;

const ALL_FEATURES = 0b1111;

class Writer extends Builder {
  table(...fields: Field[]): { at: number } {
    const values = fields.map((field) => (typeof field === "string" ? { at: this.createString(field) } : field));
    this.startObject(fields.length);
    values.forEach((value, slot) => {
      if (typeof value === "number") this.addFieldInt32(slot, value, null);
      else if (typeof value === "bigint") this.addFieldInt64(slot, value, null);
      else if (value) this.addFieldOffset(slot, value.at, 0);
    });
    return { at: this.endObject() };
  }

  tables<T>(items: readonly T[] = [], fieldsOf: (item: T) => Field[]): { at: number } {
    const tables = items.map((item) => this.table(...fieldsOf(item)));
    this.startVector(4, tables.length, 4);
    for (const { at } of tables.reverse()) this.addOffset(at);
    return { at: this.endVector() };
  }

  packed(bytes: Uint8Array, elementSize: number = 1): { at: number } {
    this.startVector(elementSize, bytes.length / elementSize, 16);
    for (let index = bytes.length - 1; index >= 0; index--) this.writeInt8(bytes[index]);
    return { at: this.endVector() };
  }
}

function layOutFunctions(functions: readonly FunctionSource[], types: string[]): [headers: Buffer, bytecode: Buffer] {
  const headers = Buffer.alloc(20 * functions.length);
  let offset = 0;
  const bodies = functions.flatMap(({ code, slots = 32, refs = 8 }, ordinal) => {
    const { bytes, blockCount } = code instanceof Uint8Array ? { bytes: code, blockCount: 1 } : encode(code, types);
    const words = [offset, bytes.length, ALL_FEATURES, blockCount << 16, slots | (refs << 16)];
    words.forEach((word, index) => headers.writeUInt32LE(word >>> 0, 20 * ordinal + 4 * index));
    const padding = Buffer.alloc(-bytes.length & 7);
    offset += bytes.length + padding.length;
    return [bytes, padding];
  });
  return [headers, Buffer.concat(bodies)];
}

export function buildModule(source: ModuleSource): Uint8Array {
  const { functions, bytecode: [major, minor] = [17, 0] } = source;
  const writer = new Writer();
  const types: string[] = [];
  const [headers, bytecode] = layOutFunctions(functions, types);
  const flags = (optional: boolean | undefined): number => (optional ? 2 : 1);
  const exported = [...functions.entries()].filter(([, { name }]) => name !== undefined);
  const root = writer.table(
    source.name ?? "test",
    source.version ?? 0,
    source.features ?? ALL_FEATURES,
    undefined,
    writer.tables(types, (type) => [type]),
    writer.tables(source.dependencies, ([name, version, optional]) => [name, version, flags(optional)]),
    writer.tables(source.imports, ([name, signature, optional]) => [
      name,
      writer.table(`0${signature}`),
      flags(optional),
    ]),
    writer.tables(exported, ([ordinal, { name }]) => [name, ordinal]),
    writer.tables(functions, ({ signature = "v_v" }) => [`0${signature}`]),
    writer.tables(source.rodata, (data) =>
      data instanceof Uint8Array
        ? [undefined, undefined, writer.packed(data)]
        : [undefined, undefined, undefined, BigInt(data.offset), BigInt(data.length)],
    ),
    undefined,
    writer.table(source.globalBytes ?? 0, source.globalRefs ?? 0),
    writer.packed(headers, 20),
    (major << 16) | minor,
    writer.packed(bytecode),
  );
  writer.finishSizePrefixed(root.at, "IREE");
  return writer.asUint8Array().slice();
}
