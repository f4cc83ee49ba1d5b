import { tmpdir } from "node:os";
import { RtError, type StatusCode } from "@rt/base";
import { CACHE_ADVICE } from "./folders.ts";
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

const MAX_SHOWN = 5;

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

function formatFirst(diagnostics: readonly Diagnostic[], wanted: Severity): string[] {
  const all = diagnostics.filter(({ severity }) => severity === wanted);
  const lines = all.slice(0, MAX_SHOWN).map(({ file, line, column, message }) => {
    const place = file === undefined ? "" : `${file}:${line}:${column}: `;
    return excerpt(`${place}${wanted === "error" ? "" : `${wanted}: `}${message}`, 3);
  });
  return all.length > lines.length ? [...lines, `(${all.length - lines.length} more ${wanted}s)`] : lines;
}

/** The errors, if there are any, and then the warnings, which often name their cause. */
export function formatErrors(diagnostics: readonly Diagnostic[]): string {
  const errors = formatFirst(diagnostics, "error");
  return errors.length === 0 ? "" : [...errors, ...formatFirst(diagnostics, "warning")].join("\n");
}

/** The error for a failure of the compiler that lies with the disk, and not with the program or the flags. */
export function diskFailure(said: string): RtError | undefined {
  const temporary = `the folder for temporary files is ${tmpdir()}, and TMPDIR chooses another`;
  // The compiler passes on only the C library's text for an errno.
  const full = /: (No space left on device|Disk quota exceeded)/.exec(said)?.[1];
  if (full) {
    const places = `${temporary}; ${CACHE_ADVICE}`;
    return new RtError("RESOURCE_EXHAUSTED", `the compiler could not write its files: ${full}; ${places}`);
  }
  const refused = /temporary file: (No such file or directory|Not a directory|Permission denied|Read-only file system)/;
  const reason = refused.exec(said)?.[1];
  if (!reason) return undefined;
  return new RtError("FAILED_PRECONDITION", `the compiler could not make a temporary file: ${reason}; ${temporary}`);
}
