// Writes bytecode by hand, valid or not.
import { type Branch, type FieldKind, IMPORT_BIT, MOVE_BIT, REF_BIT } from "../../src/isa/operation.ts";
import { OPERATIONS } from "../../src/isa/table.ts";

/** An instruction's name, its fields in their encoded order, and then its result. A type is given by its name. */
export type Line = readonly [name: string, ...operands: unknown[]];

export const ref = (index: number): number => REF_BIT | index;
export const moved = (index: number): number => REF_BIT | MOVE_BIT | index;
export const imported = (index: number): number => IMPORT_BIT + index;
/** `block` counts from 0, the entry. Each `BLOCK` line starts another. */
export const to = (block: number, ...copies: number[]): Branch => ({ target: block, copies });
export const BLOCK: Line = ["block"];

export function const64(value: bigint | number, register: number, type: string = "i64"): Line {
  const bits = BigInt(value);
  return [`const.${type}`, Number(BigInt.asIntN(32, bits)), Number(BigInt.asIntN(32, bits >> 32n)), register];
}

const BY_NAME = new Map([...OPERATIONS.values()].map((operation) => [operation.name, operation]));

class Encoder {
  readonly bytes: number[] = [];
  readonly blockStarts: number[] = [];
  private readonly targets: [position: number, block: number][] = [];
  private readonly types: string[];

  constructor(types: string[]) {
    this.types = types;
  }

  line([name, ...operands]: Line): void {
    const operation = BY_NAME.get(name);
    if (!operation) throw new Error(`no instruction is named ${name}`);
    if (name === "block") this.blockStarts.push(this.bytes.length);
    if (operation.code > 0xff) this.bytes.push(operation.code >> 8);
    this.bytes.push(operation.code & 0xff);
    const kinds = operation.result ? [...operation.fields, operation.result] : operation.fields;
    if (kinds.length !== operands.length) throw new Error(`${name} takes ${kinds.join(", ")}`);
    kinds.forEach((kind, index) => this.field(kind, operands[index]));
  }

  /** A block that does not exist becomes the offset 1, which is inside the first block. */
  finish(): Uint8Array {
    const bytes = Buffer.from(this.bytes);
    for (const [position, block] of this.targets) bytes.writeUInt32LE(this.blockStarts[block] ?? 1, position);
    return bytes;
  }

  private integer(value: number, size: number): void {
    for (let byte = 0; byte < size; byte++) this.bytes.push((value >>> (8 * byte)) & 0xff);
  }

  private list(values: readonly number[], count: number = values.length): void {
    if (this.bytes.length % 2 === 1) this.bytes.push(0);
    for (const value of [count, ...values]) this.integer(value, 2);
  }

  private field(kind: FieldKind, operand: unknown): void {
    if (kind === "branch" || kind === "resume") {
      const { target, copies } = operand as Branch;
      this.targets.push([this.bytes.length, target]);
      this.integer(0, 4);
      if (kind === "branch") this.list(copies, copies.length / 2);
    } else if (kind === "cases") {
      this.integer((operand as Branch[]).length, 2);
      for (const branch of operand as Branch[]) this.field("branch", branch);
    } else if (kind === "text") {
      const text = Buffer.from(operand as string);
      this.integer(text.length, 2);
      this.bytes.push(...text);
    } else if (typeof operand === "string") {
      if (!this.types.includes(operand)) this.types.push(operand);
      this.integer(this.types.indexOf(operand), 4);
    } else if (Array.isArray(operand)) {
      this.list(operand);
    } else {
      this.integer(operand as number, /^([if]32|[if]64|ref|object)$/.test(kind) ? 2 : 4);
    }
  }
}

/** Adds the types that the code names to `types`. */
export function encode(code: readonly Line[], types: string[]): { bytes: Uint8Array; blockCount: number } {
  const encoder = new Encoder(types);
  for (const line of [BLOCK, ...code]) encoder.line(line);
  return { bytes: encoder.finish(), blockCount: encoder.blockStarts.length };
}
