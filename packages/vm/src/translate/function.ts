import { caller, LOCATED_IMPORTS, siteOf } from "../call-sites.ts";
import type { Definition, FunctionDefinition } from "../format/definition.ts";
import { type ScalarType, slotsOf } from "../format/signature.ts";
import type { Instance, LinkedFunction } from "../instance.ts";
import type { Instruction, Operand } from "../isa/decode.ts";
import { forEachRegister } from "../isa/operands.ts";
import { type Branch, type Computed, type Emitter, type FieldKind, IMPORT_BIT, isMoved } from "../isa/operation.ts";
import { FIRST_VERSION_TO_MOVE_INTO_IMPORTS } from "../isa/table.ts";
import type { TypeName } from "../support/references.ts";
import { FULL_TANK, SMALLEST_FRAME, STACK_WORDS } from "../invocation.ts";
import { traceStatement } from "./trace.ts";
import { argumentNames } from "./arguments.ts";
import { Bindings } from "./bindings.ts";
import { type Block, readBlocks } from "./blocks.ts";
import { callBytecode, callHost, passed, type Site } from "./calls.ts";
import { chooseLayout, type Layout } from "./layout.ts";
import { refName, Registers, retained } from "./registers.ts";

/** What a frame takes on JavaScript's stack besides its registers, in words. */
const FRAME_OVERHEAD = 32;
/** The frame that starts a segment stays on the stack uncounted, so it must be small. */
const LARGEST_FRAME_TO_DESCEND = 1024;

function typeNameOf(spelling: string): TypeName {
  if (spelling === "!vm.opaque") return null;
  const name = spelling.startsWith("!vm.list") ? "vm.list" : spelling.replace(/^!/, "");
  // A property's key is interned, so V8 compares it with a `typeName` by address.
  return Object.keys({ [name]: true })[0];
}

function numbered(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}`);
}

/** Writes one function of one context as JavaScript. calls.ts has its calling convention, registers.ts its variables. */
class FunctionWriter implements Emitter, Site {
  readonly bindings = new Bindings();
  readonly registers = new Registers((code) => this.statement(code));
  readonly resumable: boolean;
  private readonly linked: LinkedFunction;
  private readonly instance: Instance;
  private readonly definition: Definition;
  private readonly header: FunctionDefinition;
  private readonly blockAt: ReadonlyMap<number, Block>;
  private readonly blocks: readonly Block[];
  private readonly layout: Layout;
  private block: Block;
  private code = "";
  /** Of the instruction that is being written. */
  private offset = 0;

  constructor(linked: LinkedFunction, resumable: boolean) {
    this.linked = linked;
    this.resumable = resumable;
    this.instance = linked.instance;
    this.definition = linked.definition;
    this.header = this.definition.functions[linked.ordinal];
    this.blockAt = readBlocks(this.definition, linked.ordinal);
    this.blocks = [...this.blockAt.values()];
    this.layout = chooseLayout(this.blocks);
    this.block = this.blocks[0];
  }

  /** `at` is the offset of the last instruction that could fail, and `z` holds the results of a call or a return. */
  write(): string {
    const { slotCount, refCount } = this.header;
    const instructions = this.blocks.flatMap((block) => block.instructions);
    const parameters = argumentNames(this.definition, this.linked.ordinal, instructions);
    const isParameter = new Set(parameters);
    const refs = [...new Set([...parameters.filter((name) => name[0] === "r"), ...numbered("r", refCount)])];
    const localRefs = refs.filter((name) => !isParameter.has(name));
    const localSlots = numbered("i", slotCount).filter((name) => !isParameter.has(name));
    const locals = [...localSlots.map((name) => `${name}=0`), ...localRefs.map((name) => `${name}=null`)];

    this.registers.assumeNull(localRefs);
    const bodies = this.blocks.map((block) => this.writeBlock(block));
    return [
      `(function${this.resumable ? "*" : ""}(${["t", "d", ...parameters].join(",")}){`,
      this.descent(parameters),
      `let ${["frame=t.frame", "at=0", "x", "y", "z", ...locals].join(",")};`,
      `body:try{${this.prologue()}`,
      this.layout.assemble(bodies),
      `}catch(thrown){throw unwind(thrown,${this.bindings.nameOf(this.linked)},at,[${refs.join(",")}])}`,
      ...refs.map((name) => `${name}?.release();`),
      "return z})",
    ].join("\n");
  }

  statement(code: string): void {
    this.code += `${code};\n`;
  }

  globalBytes(): string {
    return this.bindings.nameOf(this.instance.globalBytes);
  }

  globalRefs(): string {
    return this.bindings.nameOf(this.instance.globalRefs);
  }

  rodata(ordinal: number): string {
    return this.bindings.nameOf(this.instance.program.rodata(ordinal));
  }

  isResolved(callee: number): boolean {
    return this.instance.callee(callee) !== undefined;
  }

  jump({ target, copies }: Branch): string {
    const to = this.blockAt.get(target) as Block;
    const burn = to.index <= this.block.index ? this.burn(this.block.fuelAfter - to.fuelBefore) : "";
    return `${this.registers.copies(copies)}${burn}${this.layout.jump(this.block.index, to.index)}`;
  }

  call(ordinal: number, segments: readonly number[], args: readonly number[], results: readonly number[]): void {
    const callee = this.instance.callee(ordinal);
    const call = { segments, args, results };
    if (callee && "ordinal" in callee) return callBytecode(this, callee, call);
    const source = this.definition.imports[ordinal - IMPORT_BIT];
    if (callee === undefined) return this.statement(`throw unresolved(${this.bindings.nameOf(source)})`);
    if (LOCATED_IMPORTS.test(source.name)) {
      const site = siteOf(this.definition, this.linked.ordinal, this.offset);
      this.statement(`${this.bindings.nameOf(caller)}.site=${JSON.stringify(site)}`);
    }
    callHost(this, callee, source, call, this.definition.bytecodeVersion.major >= FIRST_VERSION_TO_MOVE_INTO_IMPORTS);
  }

  leave(returned: readonly number[]): void {
    const values = passed(this, returned, this.header.signature.results);
    this.statement(`z=${values.length > 1 ? `[${values.join(",")}]` : (values[0] ?? "undefined")};break body`);
  }

  pause(): void {
    this.statement(this.resumable ? "yield t.pause()" : "t.check()");
  }

  discard(register: number): void {
    this.registers.discard(register);
  }

  private get frameWords(): number {
    return Math.max(SMALLEST_FRAME, FRAME_OVERHEAD + this.header.slotCount + this.header.refCount);
  }

  private descent(parameters: readonly string[]): string {
    const mayRecur = this.instance.program.callGraph.callsWithoutBound[this.linked.ordinal];
    if (!mayRecur || this.frameWords > LARGEST_FRAME_TO_DESCEND) return "";
    const call = this.resumable ? "yield*descend" : "descendSync";
    return `if(d>t.segmentEnd)return ${call}(t,d,${this.bindings.nameOf(this.linked)},[${parameters.join(",")}]);`;
  }

  private prologue(): string {
    const { ordinal } = this.linked;
    const { callGraph } = this.instance.program;
    const checkDepth = `if((d+=${this.frameWords})>${STACK_WORDS})throw tooDeep();`;
    if (!callGraph.callsWithoutBound[ordinal]) return checkDepth;
    return checkDepth + this.burn((this.blocks.at(-1) as Block).fuelAfter);
  }

  /** Code that stops a call that was aborted or is late, and now and then lets the event loop turn. */
  private burn(fuel: number): string {
    const check = this.resumable ? "if(t.checkAndAsk())yield t.pause();" : "t.check();";
    return fuel >= FULL_TANK ? check : `if((t.fuel-=${fuel})<0)${check}`;
  }

  private writeBlock(block: Block): string {
    const { index, predecessors, instructions } = block;
    this.block = block;
    this.code = "";
    if (index === 1) this.registers.keepConstantsExcept(this.slotsWrittenAfterEntry());
    if (predecessors.some((source) => source !== index - 1)) this.registers.forget();
    for (const instruction of instructions) this.writeInstruction(instruction);
    if (!instructions.at(-1)?.operation.ends) this.statement('throw failure(0,"")');
    return this.code;
  }

  private slotsWrittenAfterEntry(): Set<number> {
    const slots = new Set<number>();
    for (const instruction of this.blocks.slice(1).flatMap((block) => block.instructions)) {
      forEachRegister(this.definition, this.header.signature, instruction, (register, type, written) => {
        if (written) slots.add(register).add(register + slotsOf(type) - 1);
      });
    }
    return slots;
  }

  private writeInstruction(instruction: Instruction): void {
    const { operation, operands, offset } = instruction;
    this.offset = offset;
    if (operation.fails || operation.ends) this.statement(`at=${offset}`);
    if (this.instance.trace) this.statement(traceStatement(this, this.linked, this.blockAt, instruction));
    const values = operands.map((operand, index) => this.operand(operation.fields[index], operand, operation.result));
    const computed = operation.emit(this, ...(values as never[])) as Computed;

    if (operation.result === "ref") {
      if (computed === "null") return this.discard(instruction.result);
      this.statement(`x=${operation.creates ? computed : retained(computed as string)}`);
    } else if (operation.result) {
      this.registers.writeScalar(instruction.result, operation.result, computed);
    }
    operation.fields.forEach((kind, index) => {
      if (kind !== "ref" && kind !== "choices") return;
      for (const register of [operands[index] as number | number[]].flat())
        if (isMoved(register)) this.discard(register);
    });
    if (operation.result === "ref") this.registers.writeRef(instruction.result, "x");
  }

  /** What `emit` gets for a field. */
  private operand(kind: FieldKind, operand: Operand, result: ScalarType | "ref" | undefined): unknown {
    switch (kind) {
      case "i32":
      case "i64":
      case "f32":
      case "f64":
        return this.registers.scalar(operand as number, kind);
      case "ref":
      case "object":
        return refName(operand as number);
      case "choices":
        return (operand as number[]).map((register) => this.operand(result as FieldKind, register, undefined));
      case "type":
        return this.bindings.nameOf(typeNameOf(this.definition.types[operand as number]));
      case "text":
        return this.bindings.nameOf(operand);
      default:
        return operand;
    }
  }
}

/** A plain function, or with `resumable` a generator function. */
export function translate<T>(linked: LinkedFunction, resumable: boolean): T {
  const writer = new FunctionWriter(linked, resumable);
  return writer.bindings.evaluate(writer.write());
}
