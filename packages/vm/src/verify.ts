import { toRtError } from "@rt/base/internal";
import { type Definition, functionName } from "./format/definition.ts";
import { malformed } from "./format/errors.ts";
import { slotsOf, type ValueType } from "./format/signature.ts";
import { BLOCK, FAIL } from "./isa/control.ts";
import { Decoder, type Instruction } from "./isa/decode.ts";
import { branchesOf, calleeOf, forEachRegister } from "./isa/operands.ts";
import { type FieldKind, IMPORT_BIT, type Operation, REF_BIT, REF_INDEX_MASK } from "./isa/operation.ts";

/** What a function does by itself, without what it calls. */
export interface FunctionFacts {
  /** The encoded ordinal of each call's callee. */
  readonly calls: number[];
  instructionCount: number;
  /** It has a back edge or a `yield`. */
  loopsOrYields: boolean;
  writesGlobal: boolean;
}

const MAX_SLOTS = REF_BIT;
const MAX_REFS = REF_INDEX_MASK + 1;

function checkIndex(what: string, index: number, count: number): void {
  if (index >= count) throw malformed(`it uses ${what} ${index}, but has only ${count}`);
}

function checkOrdinal(definition: Definition, kind: FieldKind, value: number): void {
  switch (kind) {
    case "type":
      return checkIndex("type", value, definition.types.length);
    case "global4":
    case "global8":
      return checkIndex("byte of globals", value + (kind === "global4" ? 3 : 7), definition.globalBytes);
    case "refGlobal":
      return checkIndex("global reference", value, definition.globalRefs);
    case "rodata":
      return checkIndex("constant", value, definition.rodata.length);
    case "callee":
    case "import":
      if (value >= IMPORT_BIT) return checkIndex("import", value - IMPORT_BIT, definition.imports.length);
      if (kind === "import") throw malformed(`function ${value} stands where only an import can`);
      return checkIndex("function", value, definition.functions.length);
  }
}

function checkHeader(definition: Definition, ordinal: number): void {
  const { signature, offset, length, slotCount, refCount } = definition.functions[ordinal];
  if (length === 0 || offset + length > definition.bytecode.length) {
    throw malformed(`${length} bytes at ${offset} are no function in ${definition.bytecode.length} bytes of bytecode`);
  }
  if (slotCount > MAX_SLOTS || refCount > MAX_REFS) {
    throw malformed(`${slotCount} scalar and ${refCount} ref registers are more than an instruction can name`);
  }
  if (signature.variadic) throw malformed("only an import can be variadic");
}

function checkBlockOrder(previous: Operation | undefined, next: Operation): void {
  const blockHasEnded = previous === undefined || previous.ends;
  if (next !== BLOCK && blockHasEnded) throw malformed(`${next.name} is outside any block`);
  if (next === BLOCK && !blockHasEnded && previous !== FAIL) {
    throw malformed(`a block ends with ${previous.name}, not with a branch or a return`);
  }
}

function noteFacts(facts: FunctionFacts, instruction: Instruction): void {
  const callee = calleeOf(instruction);
  if (callee !== undefined) facts.calls.push(callee);
  facts.instructionCount++;
  facts.writesGlobal ||= instruction.operation.writesGlobal as boolean;
  facts.loopsOrYields ||= instruction.operation.pauses as boolean;
}

function verifyFunction(definition: Definition, ordinal: number): FunctionFacts {
  const { signature, slotCount, refCount } = definition.functions[ordinal];
  const checkRegister = (register: number, type: ValueType): void => {
    if ((type === "ref") !== register >= REF_BIT) throw malformed(`a register of the wrong kind stands for ${type}`);
    if (type === "ref") checkIndex("ref register", register & REF_INDEX_MASK, refCount);
    else checkIndex("scalar register", register + slotsOf(type) - 1, slotCount);
  };
  const facts: FunctionFacts = { calls: [], instructionCount: 0, loopsOrYields: false, writesGlobal: false };
  const blockStarts = new Set<number>();
  const edges: [from: number, to: number][] = [];
  let offset = 0;
  try {
    checkHeader(definition, ordinal);
    let previous: Operation | undefined;
    for (const decoder = new Decoder(definition, ordinal); !decoder.done;) {
      offset = decoder.offset;
      const instruction = decoder.next();
      const { operation, operands } = instruction;
      checkBlockOrder(previous, operation);
      if (operation === BLOCK) blockStarts.add(offset);
      for (let index = 0; index < operands.length; index++) {
        checkOrdinal(definition, operation.fields[index], operands[index] as number);
      }
      forEachRegister(definition, signature, instruction, checkRegister);
      for (const { target } of branchesOf(instruction)) edges.push([offset, target]);
      noteFacts(facts, instruction);
      previous = operation;
    }
    checkBlockOrder(previous, BLOCK);
    for (const [from, to] of edges) {
      offset = from;
      if (!blockStarts.has(to)) throw malformed(`a branch goes to offset ${to}, where no block starts`);
      facts.loopsOrYields ||= to < from;
    }
    return facts;
  } catch (error) {
    throw toRtError(error).withContext(`at offset ${offset} of ${functionName(definition, ordinal)}`);
  }
}

/**
 * Checks all that translation relies on: that each instruction decodes, names only what exists, agrees with its
 * signature, and branches to the start of a block.
 */
export function verify(definition: Definition): FunctionFacts[] {
  const { name, exports, functions, bytecode } = definition;
  if (name === "") throw malformed("it has no name");
  for (const { ordinal } of exports) checkIndex("function", ordinal, functions.length);
  // Functions may share bytecode, but not so much that verifying stops being linear in the file's size.
  const totalLength = functions.reduce((sum, { length }) => sum + Math.min(length, bytecode.length), 0);
  if (totalLength > 4 * bytecode.length + 2 ** 20) throw malformed("its functions overlap over and over");
  return functions.map((_, ordinal) => verifyFunction(definition, ordinal));
}
