// The code of calls and returns.
//
// A translated function takes the thread `t`, the stack's depth `d`, and then one JavaScript value for each scalar slot
// and each reference of its arguments. It owns those references. It returns its results in the same form: nothing, one
// value, or an array.
import type { ImportDefinition } from "../format/definition.ts";
import { type Signature, slotsOf, type ValueType } from "../format/signature.ts";
import type { HostCallee, LinkedFunction } from "../instance.ts";
import { isMoved } from "../isa/operation.ts";
import type { Bindings } from "./bindings.ts";
import type { Registers } from "./registers.ts";

/** The function that is being written. */
export interface Site {
  readonly registers: Registers;
  readonly bindings: Bindings;
  /** It is a generator, which yields each promise that it waits for. */
  readonly resumable: boolean;
  statement(code: string): void;
}

export interface Call {
  readonly segments: readonly number[];
  readonly args: readonly number[];
  readonly results: readonly number[];
}

const RESULT_CHECKS: Readonly<Record<ValueType, string>> = {
  i32: "i32Result",
  i64: "i64Result",
  f32: "floatResult",
  f64: "floatResult",
  ref: "refResult",
};

export function slotCount(types: readonly ValueType[]): number {
  return types.reduce((count, type) => count + slotsOf(type), 0);
}

/** Code for the values that go from these registers to another function. */
export function passed({ registers }: Site, list: readonly number[], types: readonly ValueType[]): string[] {
  const references = registers.handOver(list);
  return types.flatMap((type, index) => (type === "ref" ? references[index] : registers.slots(list[index], type)));
}

export function callBytecode(site: Site, callee: LinkedFunction, { args, results }: Call): void {
  const { parameters, results: resultTypes } = callee.signature;
  const name = site.bindings.nameOf(callee);
  const target =
    site.resumable && callee.canPause
      ? `yield*(${name}.resumable??${name}.translateResumable())`
      : `(${name}.plain??${name}.translatePlain())`;
  site.statement(`z=${target}(${["t", "d", ...passed(site, args, parameters as ValueType[])].join(",")})`);

  const isArray = slotCount(resultTypes) > 1;
  let position = 0;
  const next = (): string => (isArray ? `z[${position++}]` : "z");
  resultTypes.forEach((type, index) => {
    if (type === "ref") site.registers.writeRef(results[index], next());
    else site.registers.writeScalar(results[index], type, slotsOf(type) === 2 ? [next(), next()] : [next()]);
  });
}

function hostArguments({ registers }: Site, { parameters }: Signature, { segments, args }: Call): string[] {
  let position = 0;
  const next = (type: ValueType): string => registers.hostValue(args[position++], type);
  return parameters.map((parameter, index) => {
    if (typeof parameter === "string") return next(parameter);
    return `[${Array.from({ length: segments[index] }, () => parameter.map(next)).join(",")}]`;
  });
}

function writeHostResult({ registers }: Site, register: number, type: ValueType, value: string): void {
  if (type === "ref") registers.writeRef(register, value);
  else if (type === "i32") registers.writeScalar(register, type, `${value}|0`);
  else registers.writeScalar(register, type, type === "i64" ? `splitI64(${value})` : value);
}

/** The call is direct, so that each site sees one target. Its arguments stay in their registers until it is done. */
export function callHost(site: Site, callee: HostCallee, source: ImportDefinition, call: Call, moves: boolean): void {
  const { bindings, registers } = site;
  const args = [bindings.nameOf(callee.state), "frame", ...hostArguments(site, source.signature, call)];
  site.statement(`z=${bindings.nameOf(callee.call)}(${args.join(",")})`);
  if (site.resumable && callee.canPause) site.statement("if(z instanceof Suspension)z=yield z.result");

  const types = source.signature.results;
  const checked = `(z,${bindings.nameOf(source)})`;
  if (types.length === 0) site.statement(`if(z!==undefined)noResult${checked}`);
  else site.statement(`${types.length === 1 ? RESULT_CHECKS[types[0]] : "severalResults"}${checked}`);

  if (moves) for (const register of call.args) if (isMoved(register)) registers.discard(register);
  types.forEach((type, index) =>
    writeHostResult(site, call.results[index], type, types.length > 1 ? `z[${index}]` : "z"),
  );
}
