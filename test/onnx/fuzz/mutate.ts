// Damages an ONNX file: its bytes, or, so that the damage gets past the reader, one field at a time.
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { type MessageName, SCHEMA } from "../../../packages/onnx/src/file/messages.ts";
import { OPERATORS } from "../../../packages/onnx/src/operators/table.ts";
import type { Random } from "../../support/onnx/index.ts";

interface Field {
  readonly name: string;
  readonly number: number;
  readonly wireType: WireType;
  readonly siblings: Field[];
  value: bigint | Uint8Array | Field[];
}

const NUMBERS = [
  0,
  0,
  1,
  1,
  -1,
  2,
  -2,
  3,
  4,
  5,
  7,
  9,
  10,
  11,
  16,
  64,
  65,
  1000,
  2 ** 20,
  2 ** 31 - 1,
  2 ** 31,
  -(2 ** 31),
  2 ** 53,
]
  .map(BigInt)
  .concat(2n ** 63n - 1n, -(2n ** 63n));
const OPERATOR_NAMES = Object.keys(OPERATORS[""]).map((name) => Buffer.from(name));

/** Adds every field, at any depth, to `all`. */
function parse(bytes: Uint8Array, message: MessageName, all: Field[]): Field[] {
  const siblings: Field[] = [];
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    const [number, wireType] = reader.tag();
    const [name = "", kind = ""] = SCHEMA[message][number] ?? [];
    const plain =
      wireType === WireType.Varint
        ? BigInt(reader.int64())
        : wireType === WireType.LengthDelimited
          ? reader.bytes()
          : reader.skip(wireType);
    const field = {
      name,
      number,
      wireType,
      siblings,
      value: kind in SCHEMA ? parse(plain as Uint8Array, kind as MessageName, all) : plain,
    };
    siblings.push(field);
    all.push(field);
  }
  return siblings;
}

function encode(fields: readonly Field[]): Uint8Array {
  const writer = new BinaryWriter();
  for (const { number, wireType, value } of fields) {
    writer.tag(number, wireType);
    if (typeof value === "bigint") writer.int64(value);
    else if (wireType === WireType.LengthDelimited) writer.bytes(Array.isArray(value) ? encode(value) : value);
    else writer.raw(value as Uint8Array);
  }
  return writer.finish();
}

function damageField(all: readonly Field[], random: Random): void {
  // First the kind of field, so that rare ones get their share.
  const name = random.pick([...new Set(all.map((each) => each.name))]);
  const alike = all.filter((each) => each.name === name);
  const field = random.pick(alike);
  const { siblings, value } = field;
  if (Array.isArray(value) || random.chance(0.15)) {
    siblings.splice(siblings.indexOf(field), 1, ...(random.chance() ? [] : [field, field]));
  } else if (typeof value === "bigint") field.value = random.pick(NUMBERS);
  else if (name === "opType") field.value = random.pick(OPERATOR_NAMES);
  else if (field.wireType === WireType.Bit32)
    field.value = new Uint8Array(Float32Array.of(random.pick([0, -1, NaN, Infinity, 1e30])).buffer);
  else if (name === "rawData" && value.length >= 8) {
    const copy = (field.value = Buffer.from(value));
    copy.writeBigInt64LE(random.pick(NUMBERS), 8 * random.int(0, (copy.length >> 3) - 1));
  } else field.value = random.pick(alike.filter((each) => each.value instanceof Uint8Array)).value;
}

export function mutate(bytes: Uint8Array, random: Random): Uint8Array {
  if (random.chance(0.15)) {
    const copy = Buffer.from(bytes);
    for (let left = random.int(1, 3); left > 0; left--) copy[random.int(0, copy.length - 1)] = random.int(0, 255);
    return copy;
  }
  const all: Field[] = [];
  const model = parse(bytes, "Model", all);
  for (let left = random.pick([1, 1, 2, 3]); left > 0; left--) damageField(all, random);
  return encode(model);
}
