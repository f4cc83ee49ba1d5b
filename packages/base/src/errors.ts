import { foreignCopyNote } from "./copies.ts";

/** The status codes, at the numbers that modules and native code use for them. */
const STATUS_CODES = [
  "OK",
  "CANCELLED",
  "UNKNOWN",
  "INVALID_ARGUMENT",
  "DEADLINE_EXCEEDED",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "FAILED_PRECONDITION",
  "ABORTED",
  "OUT_OF_RANGE",
  "UNIMPLEMENTED",
  "INTERNAL",
  "UNAVAILABLE",
  "DATA_LOSS",
  "UNAUTHENTICATED",
  "DEFERRED",
  "INCOMPATIBLE",
] as const;

export type StatusCode = Exclude<(typeof STATUS_CODES)[number], "OK">;

/** One call on the way to a failure, innermost first. */
export interface BacktraceFrame {
  /** With its module, as in `module.main` or `hal.fence.await`. */
  readonly function: string;
  /** The offset in the function's bytecode. Functions written in TypeScript have none. */
  readonly offset?: number;
  /** As in `model.mlir:5:3`, where the module kept it. */
  readonly location?: string;
}

/** Facts about a failure that code can act on, so that none has to read its message. `kind` says which others there are. */
export type ErrorDetails = Readonly<{ kind: string } & Record<string, unknown>>;

export interface RtErrorOptions {
  readonly cause?: unknown;
  readonly backtrace?: readonly BacktraceFrame[];
  readonly details?: ErrorDetails;
}

/** Every failure of rt. Several waiters may share one, so context is added to a copy. */
export class RtError extends Error {
  readonly code: StatusCode;
  readonly backtrace: readonly BacktraceFrame[];
  declare readonly details?: ErrorDetails;

  constructor(code: StatusCode, message: string, options: RtErrorOptions = {}) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.backtrace = options.backtrace ?? [];
    if (options.details) this.details = options.details;
  }

  override get name(): string {
    return "RtError";
  }

  /** A copy that also says what was being done, as in `while loading model.vmfb`. */
  withContext(context: string): RtError {
    return new RtError(this.code, `${this.message}; ${context}`, this);
  }

  withBacktrace(backtrace: readonly BacktraceFrame[]): RtError {
    const { details } = this;
    return new RtError(this.code, this.message, { ...("cause" in this && { cause: this.cause }), backtrace, details });
  }
}

export function statusCodeOf(number: number): StatusCode {
  const code = STATUS_CODES[number];
  return code === undefined || code === "OK" ? "UNKNOWN" : code;
}

export function statusNumberOf(code: StatusCode): number {
  return STATUS_CODES.indexOf(code);
}

const SYSTEM_CODES: Readonly<Record<string, StatusCode>> = {
  ENOENT: "NOT_FOUND",
  ENOTDIR: "NOT_FOUND",
  EISDIR: "INVALID_ARGUMENT",
  EEXIST: "ALREADY_EXISTS",
  EACCES: "PERMISSION_DENIED",
  EPERM: "PERMISSION_DENIED",
  EROFS: "PERMISSION_DENIED",
  ENOMEM: "RESOURCE_EXHAUSTED",
  ENOSPC: "RESOURCE_EXHAUSTED",
  EMFILE: "RESOURCE_EXHAUSTED",
};

/** Gives anything thrown a status code, and keeps it as the cause. */
export function toRtError(thrown: unknown): RtError {
  if (thrown instanceof RtError) return thrown;
  const { code, message, name } = Object(thrown) as { code?: unknown; message?: unknown; name?: unknown };
  const text = typeof message === "string" ? message : describe(thrown);
  if (name === "TimeoutError") return new RtError("DEADLINE_EXCEEDED", text, { cause: thrown });
  if (name === "AbortError") return new RtError("CANCELLED", text, { cause: thrown });
  const known = STATUS_CODES.includes(code as StatusCode) ? (code as StatusCode) : SYSTEM_CODES[String(code)];
  return new RtError(known ?? "UNKNOWN", text, { cause: thrown });
}

/** The error of work that `signal` stopped. */
export function abortError(signal: AbortSignal): RtError {
  const { code, message } = toRtError(signal.reason);
  return new RtError(code === "DEADLINE_EXCEEDED" ? code : "CANCELLED", message, { cause: signal.reason });
}

/** A short name for a value, for the "but got" half of a message. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}...` : value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return `an array of ${value.length}`;
  const name = (Object.getPrototypeOf(value) as object | null)?.constructor?.name || "Object";
  return `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

export function invalidArgument(what: string, expected: string, actual: unknown): RtError {
  const came = describe(actual);
  const origin = foreignCopyNote(actual) || (came === expected ? " that rt did not make" : "");
  return new RtError("INVALID_ARGUMENT", `${what}: expected ${expected}, but got ${came}${origin}`);
}

/** Checks a caller's array. One that has lost its memory would otherwise pass for an empty one. */
export function checkArray(what: string, value: unknown): asserts value is ArrayBufferView {
  if (!ArrayBuffer.isView(value)) throw invalidArgument(what, "a typed array", value);
  try {
    // A DataView with no memory throws for its length, and a typed array for an element.
    if (value.byteLength === 0) (value as Partial<Uint8Array>).at?.(0);
  } catch (cause) {
    const problem = "its ArrayBuffer was transferred, or resized to end before it";
    throw new RtError("INVALID_ARGUMENT", `${what}: ${problem}`, { cause });
  }
}

/** Checks a caller's list before anything walks it: an array with holes can claim billions of items, and cost nothing. */
export function checkList(what: string, value: unknown, maxLength: number): asserts value is readonly unknown[] {
  if (!Array.isArray(value)) throw invalidArgument(what, "an array", value);
  if (value.length <= maxLength) return;
  throw new RtError("OUT_OF_RANGE", `${what}: expected at most ${maxLength} items, but got ${value.length}`);
}

/** Checks a size, offset or count that came from a caller. */
export function checkSize(what: string, value: unknown): number {
  if (!Number.isSafeInteger(value) || (value as number) < 0)
    throw invalidArgument(what, "a whole number from 0", value);
  return value as number;
}

export function checkRange(what: string, offset: number, length: number, size: number): void {
  if (checkSize("offset", offset) + checkSize("length", length) <= size) return;
  throw new RtError("OUT_OF_RANGE", `${length} bytes at offset ${offset} do not fit in ${what}, which has ${size}`);
}
