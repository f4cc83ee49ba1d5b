import { RtError, type StatusCode } from "@rt/base";
import { excerpt } from "./process.ts";

export type Severity = "note" | "warning" | "error" | "remark";

/** One message of the compiler. Lines and columns count from 1. */
export interface Diagnostic {
  readonly severity: Severity;
  readonly message: string;
  readonly file?: string;
  readonly line?: number;
  readonly column?: number;
}

/** The compiler refused a program or a flag (INVALID_ARGUMENT), or it crashed (INTERNAL). */
export class CompileError extends RtError {
  readonly diagnostics: readonly Diagnostic[];
  /** A shell command that repeats the failure, where the compiler ran as a child process. */
  readonly command: string | undefined;

  constructor(code: StatusCode, message: string, diagnostics: readonly Diagnostic[], command?: string) {
    super(code, message);
    this.diagnostics = diagnostics;
    this.command = command;
  }

  override get name(): string {
    return "CompileError";
  }
}

const MOST_ERRORS_SHOWN = 5;

/** Splits off the place that starts a message: `file:1:2: `, or one of the forms that say there is none. */
function locate(severity: Severity, text: string): Diagnostic {
  const place = /^(.+?):(\d+):(\d+): /.exec(text);
  if (!place) return { severity, message: text.replace(/^(<unknown>:0|loc\(unknown\)): /, "") };
  const [prefix, file, line, column] = place;
  return { severity, message: text.slice(prefix.length), file, line: Number(line), column: Number(column) };
}

/** Reads what `iree-compile` prints. */
export function parsePrinted(output: string): Diagnostic[] {
  return output.split("\n").flatMap((line) => {
    const found = /^(|\S.{0,4096}?: )(error|warning|note|remark): (.*)$/.exec(line);
    return found ? [locate(found[2] as Severity, found[1] + found[3])] : [];
  });
}

/** Reads what the C API reports: one message, then its notes, each after a blank line. */
export function parseReported(severity: Severity, text: string): Diagnostic[] {
  const parts = text.split(/\n\n(?=.+?:\d+:\d+: |loc\()/);
  return parts.map((part, index) => locate(index === 0 ? severity : "note", part));
}

export function formatErrors(diagnostics: readonly Diagnostic[]): string {
  const errors = diagnostics.filter(({ severity }) => severity === "error");
  const lines = errors.slice(0, MOST_ERRORS_SHOWN).map(({ file, line, column, message }) => {
    return excerpt(`${file === undefined ? "" : `${file}:${line}:${column}: `}${message}`, 3);
  });
  if (errors.length > lines.length) lines.push(`(${errors.length - lines.length} more errors)`);
  return lines.join("\n");
}
