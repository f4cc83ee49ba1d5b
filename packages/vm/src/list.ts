import { RtError } from "@rt/base";
import { checkSize, invalidArgument } from "@rt/base/internal";
import { overLimit } from "./format/errors.ts";
import type { ScalarType } from "./format/signature.ts";
import type { VmValue } from "./host-module.ts";
import { LIMITS } from "./limits.ts";
import { Ref, VmObject } from "./ref.ts";
import { doubles, joinScalar, singles, splitScalar, words } from "./support/bits.ts";
import { ofType, type TypeName, wrongType } from "./support/references.ts";
import { fits, fromCaller, isI32, misfit, toCaller, type Value } from "./values.ts";

/** What an element holds is stored as an index into this. A new element of an untyped list is a null reference. */
const KINDS = ["ref", "i8", "i16", "i32", "i64", "f32", "f64"] as const;
type Kind = (typeof KINDS)[number];
const REF = 0;

/** Leaves the bits of a scalar as another type in `words`. Between integers and floats the result is 0, as in IREE. */
function convert(from: Kind, to: Kind, low: number, high: number): void {
  words[0] = low;
  words[1] = high;
  if (from === to) return;
  if (from[0] !== to[0]) words.fill(0);
  else if (to === "f32") singles[0] = doubles[0];
  else if (to === "f64") doubles[0] = singles[0];
  else if (to === "i8") words[0] = (low << 24) >> 24;
  else if (to === "i16") words[0] = (low << 16) >> 16;
  else words[1] = low >> 31;
}

function widened(kind: Kind): ScalarType {
  return kind === "i8" || kind === "i16" ? "i32" : (kind as ScalarType);
}

/** `!vm.list`: scalars of one type, references of one type, or a mix of anything. It never holds itself. */
export class VmList extends VmObject {
  /** Such as `i32` or `hal.buffer`. Null where each element has its own type. */
  readonly elementType: TypeName;
  /** The kind of a new element, which in a typed list is the kind of all. */
  private readonly kind: number;
  private count = 0;
  private kinds = new Uint8Array(0);
  /** Two for each element. */
  private bits = new Int32Array(0);
  private readonly refs: (VmObject | null | undefined)[] = [];
  /** How many elements of other lists hold this one. */
  private holders = 0;

  constructor(elementType: TypeName = null) {
    super();
    this.elementType = elementType;
    this.kind = Math.max(REF, KINDS.indexOf(elementType as Kind));
  }

  override get typeName(): string {
    return "vm.list";
  }

  get length(): number {
    return this.count;
  }

  /** Only checks the limit: memory is taken when the list grows. */
  reserve(capacity: number): void {
    if (capacity > LIMITS.listLength) throw overLimit("elements in a vm.list", capacity, LIMITS.listLength);
  }

  /** New elements are zero or null. */
  resize(length: number): void {
    this.reserve(length);
    if (length > this.kinds.length) this.grow(Math.min(LIMITS.listLength, Math.max(length, 2 * this.kinds.length)));
    this.kinds.fill(this.kind, this.count, length);
    this.bits.fill(0, 2 * this.count, 2 * length);
    this.count = length;
    while (this.refs.length > length) VmList.letGo(this.refs.pop());
  }

  /** `ref` for a null reference too. */
  typeAt(index: number): Kind {
    if (index >= 0 && index < this.count) return KINDS[this.kinds[index]];
    throw new RtError("OUT_OF_RANGE", `index ${index} is outside a vm.list of ${this.count}`);
  }

  /** A reference is borrowed. */
  get(index: number): VmValue {
    const kind = this.typeAt(index);
    if (kind === "ref") return this.getRef(index);
    return joinScalar(widened(kind), this.bits[2 * index], this.bits[2 * index + 1]);
  }

  /** In an untyped list, a scalar without a `type` is an i64 if it is a bigint, else an i32 if it fits, else an f64. */
  set(index: number, value: VmValue, type?: ScalarType): void {
    const guess = typeof value === "bigint" ? "i64" : isI32(value) && value < 2 ** 31 ? "i32" : "f64";
    const own = this.kind === REF ? undefined : widened(KINDS[this.kind]);
    const actual = typeof value === "object" ? "ref" : (own ?? type ?? guess);
    if (!fits(actual, value)) throw misfit(`element ${index} of the list`, actual, value);
    if (actual === "ref") return this.setRef(index, value as VmObject | null);
    splitScalar(actual, value as number | bigint);
    this.storeBits(index, actual, words[0], words[1]);
  }

  push(value: VmValue, type?: ScalarType): void {
    const index = this.count;
    this.resize(index + 1);
    try {
      this.set(index, value, type);
    } catch (error) {
      this.resize(index);
      throw error;
    }
  }

  /** Leaves the element in `words`. */
  loadBits(index: number, type: ScalarType): void {
    const kind = this.typeAt(index);
    if (kind === "ref") throw this.mismatch(index, type);
    convert(kind, type, this.bits[2 * index], this.bits[2 * index + 1]);
  }

  storeBits(index: number, type: ScalarType, low: number, high: number): void {
    const previous = this.typeAt(index);
    if (previous === "ref" && this.elementType !== null) throw this.mismatch(index, type);
    const kind = this.elementType === null ? type : previous;
    convert(type, kind, low, high);
    this.bits[2 * index] = words[0];
    this.bits[2 * index + 1] = words[1];
    this.kinds[index] = KINDS.indexOf(kind);
    if (this.refs[index]) this.replaceRef(index, null);
  }

  /** Borrowed. */
  getRef(index: number): VmObject | null {
    if (this.typeAt(index) !== "ref") throw this.mismatch(index, "a reference");
    return this.refs[index] ?? null;
  }

  setRef(index: number, value: VmObject | null): void {
    if (this.typeAt(index) !== "ref" && this.elementType !== null) throw this.mismatch(index, "a reference");
    ofType(value, this.elementType);
    if (value instanceof VmList) {
      if (value.reaches(this)) throw new RtError("INVALID_ARGUMENT", "a vm.list cannot hold itself, at any depth");
      value.holders++;
    }
    this.kinds[index] = REF;
    this.replaceRef(index, value?.retain() ?? null);
  }

  override toHandle(): ListRef {
    return new ListRef(this);
  }

  /** What lists that are being destroyed still hold. One loop releases it, so that deep nesting takes no stack. */
  private static orphans: (VmObject | null | undefined)[] | undefined;

  protected override destroy(): void {
    const outermost = VmList.orphans === undefined;
    const orphans = (VmList.orphans ??= []);
    while (this.refs.length > 0) orphans.push(this.refs.pop());
    this.count = 0;
    if (!outermost) return;
    try {
      while (orphans.length > 0) VmList.letGo(orphans.pop());
    } finally {
      VmList.orphans = undefined;
    }
  }

  private static letGo(value: VmObject | null | undefined): void {
    if (value instanceof VmList) value.holders--;
    value?.release();
  }

  private replaceRef(index: number, value: VmObject | null): void {
    const previous = this.refs[index];
    this.refs[index] = value;
    VmList.letGo(previous);
  }

  private reaches(wanted: VmList): boolean {
    if (wanted.holders === 0) return wanted === this;
    const seen = new Set<VmList>([this]);
    for (const list of seen) for (const element of list.refs) if (element instanceof VmList) seen.add(element);
    return seen.has(wanted);
  }

  private grow(capacity: number): void {
    const kinds = new Uint8Array(capacity);
    const bits = new Int32Array(2 * capacity);
    kinds.set(this.kinds);
    bits.set(this.bits);
    this.kinds = kinds;
    this.bits = bits;
  }

  private mismatch(index: number, wanted: string): RtError {
    const kind = this.typeAt(index);
    const held = kind === "ref" ? "a reference" : kind;
    return new RtError("FAILED_PRECONDITION", `element ${index} of the vm.list is ${held}, but is used as ${wanted}`);
  }
}

export function asList(value: VmObject | null): VmList {
  if (value instanceof VmList) return value;
  throw wrongType("vm.list", value);
}

export function allocateList(elementType: TypeName, capacity: number): VmList {
  const list = new VmList(elementType);
  list.reserve(capacity);
  return list;
}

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
