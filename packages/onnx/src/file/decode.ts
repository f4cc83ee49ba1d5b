import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { checkLimit, LIMITS } from "../limits.ts";
import { type MessageName, type ModelProto, type ScalarKind, SCHEMA } from "./messages.ts";

type Message = Record<string, unknown>;

const WIRE_TYPES: Partial<Record<ScalarKind | MessageName, WireType>> = {
  int: WireType.Varint,
  long: WireType.Varint,
  encodedVarint: WireType.Varint,
  float: WireType.Bit32,
  encoded32: WireType.Bit32,
  encoded64: WireType.Bit64,
};

const LISTS = Object.fromEntries(
  Object.entries(SCHEMA).map(([name, fields]) => [
    name,
    Object.values(fields).flatMap(([field, , repeated]) => (repeated ? [field] : [])),
  ]),
);

class Decoder {
  readonly #reader: BinaryReader;
  #parts = 0;
  #graphDepth = -1;

  constructor(private readonly bytes: Uint8Array) {
    this.#reader = new BinaryReader(bytes);
  }

  /** A field that comes twice adds to its message, as protobuf has it. */
  message(name: MessageName, end: number, earlier?: Message): Message {
    const message = earlier ?? Object.fromEntries(LISTS[name].map((field) => [field, []]));
    if (name === "Graph") checkLimit("the depth of its subgraphs", ++this.#graphDepth, LIMITS.nesting);
    while (this.#reader.pos < end) {
      const [number, wireType] = this.#reader.tag();
      const field = SCHEMA[name][number];
      if (wireType === WireType.StartGroup) throw new Error(`a ${name} has a group, which ONNX never uses`);
      if (!field) {
        this.#reader.skip(wireType, number);
        continue;
      }
      const [key, kind, repeated] = field;
      const own = WIRE_TYPES[kind] ?? WireType.LengthDelimited;
      const list = message[key] as unknown[];
      if (wireType === own && repeated) list.push(this.#value(kind, end));
      else if (wireType === own) message[key] = this.#value(kind, end, message[key] as Message | undefined);
      else if (!repeated || wireType !== WireType.LengthDelimited)
        throw new Error(`the field ${key} of a ${name} has the wrong type`);
      else if (kind.startsWith("encoded")) list.push(this.#value("bytes", end));
      else for (const last = this.#endOfField(end); this.#reader.pos < last;) list.push(this.#value(kind, last));
    }
    if (this.#reader.pos > end) throw new Error(`a ${name} runs past its end`);
    if (name === "Graph") this.#graphDepth--;
    return message;
  }

  #endOfField(limit: number): number {
    const end = this.#reader.uint32() + this.#reader.pos;
    if (end > limit)
      throw new Error(`a field needs ${end - this.#reader.pos} bytes, but ${limit - this.#reader.pos} are left`);
    return end;
  }

  #value(kind: ScalarKind | MessageName, limit: number, earlier?: Message): unknown {
    checkLimit("the number of its parts", ++this.#parts, LIMITS.parts);
    const reader = this.#reader;
    if (kind in SCHEMA) return this.message(kind as MessageName, this.#endOfField(limit), earlier);
    if (kind === "string") return reader.string();
    if (kind === "bytes") return reader.bytes();
    if (kind === "float") return reader.float();
    if (kind === "int" || kind === "long") return kind === "int" ? Number(reader.int64()) : BigInt(reader.int64());
    const start = reader.pos;
    reader.skip(WIRE_TYPES[kind] as WireType);
    return this.bytes.subarray(start, reader.pos);
  }
}

export function damaged(reason: string): RtError {
  return new RtError("INVALID_ARGUMENT", `it is not an ONNX model, or it is damaged or cut short: ${reason}`);
}

/** The result's tensors are views of `bytes`. */
export function decodeModel(bytes: Uint8Array): ModelProto {
  try {
    return new Decoder(bytes).message("Model", bytes.length) as unknown as ModelProto;
  } catch (error) {
    throw error instanceof RtError ? error : damaged(toRtError(error).message);
  }
}
