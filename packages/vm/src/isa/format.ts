// Instructions as text, in the syntax of IREE's VM assembly.
import { type Definition, functionName } from "../format/definition.ts";
import { slotsOf, type ValueType } from "../format/signature.ts";
import { bigintOf, joinScalar } from "../support/bits.ts";
import type { Instruction, Operand } from "./decode.ts";
import { type Branch, type FieldKind, IMPORT_BIT, isMoved, REF_BIT, REF_INDEX_MASK } from "./operation.ts";

export function hex(value: number | bigint, digits: number): string {
  return value.toString(16).toUpperCase().padStart(digits, "0");
}

/** As C's `%.Ng` prints it. */
function formatFloat(value: number, digits: number, negative: boolean): string {
  const sign = negative ? "-" : "";
  if (!Number.isFinite(value)) return `${sign}${Number.isNaN(value) ? "nan" : "inf"}`;
  const trimmed = (text: string): string => (text.includes(".") ? text.replace(/\.?0*$/, "") : text);
  const [mantissa, power] = Math.abs(value)
    .toExponential(digits - 1)
    .split("e");
  const exponent = Number(power);
  if (exponent >= -4 && exponent < digits) return `${sign}${trimmed(Math.abs(value).toFixed(digits - 1 - exponent))}`;
  return `${sign}${trimmed(mantissa)}e${power[0]}${power.slice(1).padStart(2, "0")}`;
}

function formatConstant(type: ValueType, [low, high]: readonly number[]): string {
  if (type === "i32") return `${low}  // 0x${hex(low >>> 0, 8)}`;
  if (type === "i64") return `${bigintOf(low, high)}  // 0x${hex(BigInt.asUintN(64, bigintOf(low, high)), 16)}`;
  if (type === "f32") return formatFloat(joinScalar(type, low, 0) as number, 9, low < 0);
  return formatFloat(joinScalar("f64", low, high) as number, 17, high < 0);
}

function formatRegister(register: number, type: ValueType = "i32"): string {
  if (register >= REF_BIT) return `%${isMoved(register) ? "R" : "r"}${register & REF_INDEX_MASK}`;
  return slotsOf(type) === 2 ? `%i${register}:${register + 1}` : `%i${register}`;
}

/** What the text of an instruction depends on, besides itself. */
export interface Surroundings {
  readonly definition: Definition;
  readonly blockAt: ReadonlyMap<number, { readonly index: number }>;
  /** Shown after the registers that are read. */
  readonly values?: ReadonlyMap<number, string>;
}

function formatRead({ values }: Surroundings, register: number, type?: ValueType): string {
  const value = values?.get(register);
  return `${formatRegister(register, type)}${value === undefined ? "" : `(${value})`}`;
}

function formatBranch(around: Surroundings, { target, copies }: Branch): string {
  const pairs: string[] = [];
  for (let index = 0; index < copies.length; index += 2) {
    pairs.push(`${formatRead(around, copies[index])}->${formatRegister(copies[index + 1])}`);
  }
  return `^bb${around.blockAt.get(target)?.index}(${pairs.join(", ")})`;
}

function formatCallee(definition: Definition, callee: number): string {
  if (callee >= IMPORT_BIT) return definition.imports[callee - IMPORT_BIT].name;
  const name = functionName(definition, callee);
  return name === `fn${callee}` ? `${definition.name}:${callee}` : `${definition.name}.${name}`;
}

function formatField(around: Surroundings, kind: FieldKind, operand: Operand): string {
  const { definition } = around;
  const number = operand as number;
  switch (kind) {
    case "i32":
    case "i64":
    case "f32":
    case "f64":
      return formatRead(around, number, kind);
    case "ref":
    case "object":
      return formatRead(around, number);
    case "type":
      return definition.types[number];
    case "global4":
    case "global8":
      return `.rwdata[${number}]`;
    case "refGlobal":
      return `.refs[${number}]`;
    case "rodata":
      return `${number}  // ${definition.rodata[number].length}b`;
    case "callee":
    case "import":
      return `@${formatCallee(definition, number)}`;
    case "text":
      return `"${operand as string}"`;
    case "branch":
      return formatBranch(around, operand as Branch);
    case "resume":
      return `^bb${around.blockAt.get((operand as Branch).target)?.index}`;
    case "cases":
      return (operand as Branch[]).map((branch, index) => `, ${index}: ${formatBranch(around, branch)}`).join("");
    case "segments":
      return (operand as number[]).join(", ");
    case "results":
      return (operand as number[]).map((register) => formatRegister(register)).join(", ");
    default:
      return (operand as number[]).map((register) => formatRead(around, register)).join(", ");
  }
}

export function formatInstruction(around: Surroundings, { operation, operands, result }: Instruction): string {
  const { name, fields, syntax } = operation;
  const texts =
    fields[0] === "word"
      ? [formatConstant(operation.result as ValueType, operands as number[])]
      : fields.map((kind, index) => formatField(around, kind, operands[index]));
  const rest = syntax?.replace(/\$(\d)/g, (_, index: string) => texts[Number(index)]) ?? texts.join(", ");
  const resultList = fields.at(-1) === "results" && !operation.ends ? texts.at(-1) : "";
  const assigned = operation.result ? formatRegister(result, operation.result) : resultList;
  return `${assigned ? `${assigned} = ` : ""}vm.${name}${rest ? ` ${rest}` : ""}`;
}
