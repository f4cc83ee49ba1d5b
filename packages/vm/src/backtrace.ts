import { type BacktraceFrame, RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { type Definition, functionName } from "./format/definition.ts";
import { Decoder } from "./isa/decode.ts";
import { calleeOf } from "./isa/operands.ts";
import { IMPORT_BIT } from "./isa/operation.ts";
import { LIMITS } from "./limits.ts";
import type { VmObject } from "./ref.ts";

/** A function of a module. */
export interface Place {
  readonly definition: Definition;
  readonly ordinal: number;
}

/** What is thrown from frame to frame, noting each. It never leaves the VM. */
class Unwinding {
  readonly thrown: unknown;
  readonly frames: [place: Place, offset: number][] = [];

  constructor(thrown: unknown) {
    this.thrown = thrown;
  }
}

/** Ends a frame that failed at `offset`, and gives what to throw to its caller. */
export function unwind(thrown: unknown, place: Place, offset: number, refs: readonly (VmObject | null)[]): unknown {
  // A host function that released a borrowed reference must not keep the others from theirs.
  for (const ref of refs) if (ref?.alive) ref.release();
  const unwinding = thrown instanceof Unwinding ? thrown : new Unwinding(thrown);
  if (unwinding.frames.length < LIMITS.backtraceFrames) unwinding.frames.push([place, offset]);
  return unwinding;
}

function describeFrame({ definition, ordinal }: Place, offset: number): BacktraceFrame {
  const name = `${definition.name}.${functionName(definition, ordinal)}`;
  const location = definition.debugInfo.location(ordinal, offset);
  return location === undefined ? { function: name, offset } : { function: name, offset, location };
}

/** An innermost frame that failed in a call of an import was in a host function. */
function hostFrames({ definition, ordinal }: Place, offset: number): BacktraceFrame[] {
  const callee = calleeOf(new Decoder(definition, ordinal, offset).next()) ?? 0;
  return callee >= IMPORT_BIT ? [{ function: definition.imports[callee - IMPORT_BIT].name }] : [];
}

function causeOf(thrown: unknown): RtError {
  // No regular expression here: with the stack nearly full, compiling one throws a SyntaxError.
  const exhausted =
    thrown instanceof RangeError && ["call stack", "allocation failed"].some((text) => thrown.message.includes(text));
  return exhausted ? new RtError("RESOURCE_EXHAUSTED", thrown.message, { cause: thrown }) : toRtError(thrown);
}

/** The error that a caller sees for what a function threw. */
export function finishUnwinding(thrown: unknown): RtError {
  if (!(thrown instanceof Unwinding)) return causeOf(thrown);
  const error = causeOf(thrown.thrown);
  const frames = thrown.frames.map((frame) => describeFrame(...frame));
  return error.withBacktrace(
    [...error.backtrace, ...hostFrames(...thrown.frames[0]), ...frames].slice(0, LIMITS.backtraceFrames),
  );
}
