import { type ScalarType, slotsOf, type ValueType } from "../format/signature.ts";
import { type Computed, isMoved, MOVE_BIT, REF_BIT, REF_INDEX_MASK, type Scalar } from "../isa/operation.ts";
import { joinI64 } from "../support/bits.ts";

export function refName(register: number): string {
  return `r${register & REF_INDEX_MASK}`;
}

function literal(value: number | bigint): string {
  const digits = typeof value === "bigint" ? `${value}n` : `${value}`;
  return value < 0 ? `(${digits})` : digits;
}

class ScalarRead implements Scalar {
  readonly type: ScalarType;
  readonly low: string;
  readonly high: string;

  constructor(type: ScalarType, low: string, high: string) {
    this.type = type;
    this.low = low;
    this.high = high;
  }

  toString(): string {
    const { type, low, high } = this;
    if (type === "i32") return low;
    if (type === "i64") return `${low},${high}`;
    return type === "f32" ? `(words[0]=${low},singles[0])` : `(words[0]=${low},words[1]=${high},doubles[0])`;
  }
}

/**
 * Writes the code that reads and writes registers. Scalar register N is the variable `iN`, always a 32-bit integer.
 * Ref register N is `rN`, which owns a reference or is null. `x` and `y` are scratch variables.
 *
 * It tracks which registers are known to be constant or null, to keep the code short: V8 does not optimize a large
 * function at all. Variables are assigned all the same, so forgetting is always safe.
 */
export class Registers {
  private constants = new Map<number, number>();
  private nulls = new Set<string>();
  /** Constants that the entry block sets and nothing else writes. */
  private invariants = new Map<number, number>();
  private readonly statement: (code: string) => void;

  constructor(statement: (code: string) => void) {
    this.statement = statement;
  }

  assumeNull(names: Iterable<string>): void {
    this.nulls = new Set(names);
  }

  /** Call this at the end of the entry block. */
  keepConstantsExcept(writtenLater: ReadonlySet<number>): void {
    this.invariants = new Map([...this.constants].filter(([slot]) => !writtenLater.has(slot)));
  }

  /** Call this at a block that control can reach from elsewhere than the code just before it. */
  forget(): void {
    this.constants = new Map();
    this.nulls = new Set();
  }

  scalar(register: number, type: ScalarType): Scalar {
    return new ScalarRead(type, this.slot(register), slotsOf(type) === 2 ? this.slot(register + 1) : "");
  }

  /** The slots of a scalar, as functions of the bytecode pass them to each other. */
  slots(register: number, type: ScalarType): string[] {
    return slotsOf(type) === 2 ? [this.slot(register), this.slot(register + 1)] : [this.slot(register)];
  }

  /** The value as a host function gets it. A reference is borrowed. */
  hostValue(register: number, type: ValueType): string {
    if (type === "ref") return refName(register);
    if (type !== "i64") return `${this.scalar(register, type)}`;
    const [low, high] = [this.constant(register), this.constant(register + 1)];
    if (low !== undefined && high !== undefined) return literal(joinI64(low, high));
    return `joinI64(${this.scalar(register, type)})`;
  }

  writeScalar(register: number, type: ScalarType, value: Computed): void {
    const [low, high] = typeof value === "string" ? this.bitsOf(type, value) : value;
    if (slotsOf(type) === 1) {
      this.writeSlot(register, low);
    } else if (typeof low === "number") {
      this.writeSlot(register + 1, high);
      this.writeSlot(register, low);
    } else {
      // The result may share a register with an operand that the high half still needs.
      this.statement(`x=${low}`);
      this.writeSlot(register + 1, high);
      this.writeSlot(register, "x");
    }
  }

  /** The register takes over the reference that `owned` gives, which must not depend on its old one. */
  writeRef(register: number, owned: string): void {
    const name = refName(register);
    if (this.nulls.delete(name)) this.statement(`${name}=${owned}`);
    else this.statement(replacement(name, owned));
  }

  discard(register: number): void {
    const name = refName(register);
    if (!this.nulls.has(name)) this.statement(replacement(name, "null"));
    this.nulls.add(name);
  }

  /** Code for a reference of its own for each ref register in a list. One that moves does so at its last mention. */
  handOver(registers: readonly number[]): string[] {
    const lastMention = new Map(registers.map((register, index) => [register & ~MOVE_BIT, index]));
    return registers.map((register, index) => {
      if (register < REF_BIT) return "";
      const name = refName(register);
      if (!isMoved(register) || lastMention.get(register & ~MOVE_BIT) !== index) return retained(name);
      this.nulls.add(name);
      return taken(name);
    });
  }

  /** Code for the copies of a branch. It may not run, so what is known can only shrink. */
  copies(pairs: readonly number[]): string {
    let code = "";
    for (let index = 0; index < pairs.length; index += 2) {
      const [source, target] = [pairs[index], pairs[index + 1]];
      if (source < REF_BIT) {
        code += `i${target}=${this.slot(source)};`;
        this.constants.delete(target);
      } else {
        const owned = isMoved(source) ? taken(refName(source)) : retained(refName(source));
        code += `x=${owned};${replacement(refName(target), "x")};`;
        this.nulls.delete(refName(target));
      }
    }
    return code;
  }

  private constant(slot: number): number | undefined {
    return this.constants.get(slot) ?? this.invariants.get(slot);
  }

  private slot(slot: number): string {
    const constant = this.constant(slot);
    return constant === undefined ? `i${slot}` : literal(constant);
  }

  private writeSlot(slot: number, value: string | number): void {
    this.statement(`i${slot}=${value}`);
    if (typeof value === "number") this.constants.set(slot, value);
    else this.constants.delete(slot);
  }

  private bitsOf(type: ScalarType, value: string): string[] {
    if (type === "i32") return [value];
    this.statement(type === "i64" ? value : `${type === "f32" ? "singles" : "doubles"}[0]=${value}`);
    return ["words[0]", "words[1]"];
  }
}

export function retained(name: string): string {
  return `${name}?.retain()??null`;
}

function taken(name: string): string {
  return `(y=${name},${name}=null,y)`;
}

function replacement(name: string, owned: string): string {
  return `${name}?.release();${name}=${owned}`;
}
