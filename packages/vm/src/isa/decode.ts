import type { Definition } from "../format/definition.ts";
import { malformed } from "../format/errors.ts";
import { F32, F64 } from "./float.ts";
import type { Branch, FieldKind, Operation } from "./operation.ts";
import { OPERATIONS } from "./table.ts";

export type Operand = number | string | readonly number[] | Branch | readonly Branch[];

export interface Instruction {
  /** From the start of its function. */
  readonly offset: number;
  readonly operation: Operation;
  /** One for each of the operation's fields. */
  readonly operands: readonly Operand[];
  /** The register of the operation's result, where it has one. */
  readonly result: number;
}

const NONE: readonly number[] = [];

/** Reads the instructions of one function, and never past its end. */
export class Decoder {
  /** Where the next instruction starts. */
  offset: number;
  private readonly bytes: Uint8Array;
  private readonly version: number;

  constructor(definition: Definition, ordinal: number, offset: number = 0) {
    const { offset: start, length } = definition.functions[ordinal];
    this.bytes = definition.bytecode.subarray(start, start + length);
    this.version = definition.bytecodeVersion.major;
    this.offset = offset;
  }

  get done(): boolean {
    return this.offset >= this.bytes.length;
  }

  next(): Instruction {
    const { offset } = this;
    let code = this.bytes[this.advance(1)];
    if (code << 8 === F32 || code << 8 === F64) code = (code << 8) | this.bytes[this.advance(1)];
    const operation = OPERATIONS.get(code);
    if (!operation || (operation.since as number) > this.version) {
      throw malformed(`bytecode ${this.version} has no instruction 0x${code.toString(16)}`);
    }
    const operands: Operand[] = [];
    for (const kind of operation.fields) operands.push(this.field(kind));
    return { offset, operation, operands, result: operation.result ? this.uint16() : 0 };
  }

  private field(kind: FieldKind): Operand {
    switch (kind) {
      case "i32":
      case "i64":
      case "f32":
      case "f64":
      case "ref":
      case "object":
        return this.uint16();
      case "word":
        return this.int32();
      case "type":
      case "global4":
      case "global8":
      case "refGlobal":
      case "rodata":
      case "callee":
      case "import":
        return this.int32() >>> 0;
      case "text":
        return this.text();
      case "branch":
        return this.branch();
      case "resume":
        return { target: this.int32(), copies: NONE };
      case "cases":
        return Array.from({ length: this.uint16() }, () => this.branch());
      default:
        return this.list(1);
    }
  }

  private advance(size: number): number {
    const start = this.offset;
    this.offset += size;
    if (this.offset > this.bytes.length) throw malformed("an instruction runs past the end of its function");
    return start;
  }

  private uint16(): number {
    const start = this.advance(2);
    return this.bytes[start] | (this.bytes[start + 1] << 8);
  }

  private int32(): number {
    return this.uint16() | (this.uint16() << 16);
  }

  private text(): string {
    const start = this.advance(this.uint16());
    return Buffer.from(this.bytes.subarray(start, this.offset)).toString();
  }

  /** A list starts at an even offset, with the count of its entries. */
  private list(numbersPerEntry: number): number[] {
    this.offset += this.offset & 1;
    const numbers: number[] = [];
    for (let left = this.uint16() * numbersPerEntry; left > 0; left--) numbers.push(this.uint16());
    return numbers;
  }

  private branch(): Branch {
    return { target: this.int32(), copies: this.list(2) };
  }
}

export function decodeFunction(definition: Definition, ordinal: number): Instruction[] {
  const decoder = new Decoder(definition, ordinal);
  const instructions: Instruction[] = [];
  while (!decoder.done) instructions.push(decoder.next());
  return instructions;
}
