import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { formatCommand } from "@rt/base/internal";
import { CompileError, diskFailure, formatErrors, parsePrinted } from "./diagnostics.ts";
import { excerpt, type Finished, runProgram } from "./process.ts";

export interface CompileJob {
  readonly input: string;
  /** What messages call the input. */
  readonly label: string;
  /** What diagnostics call its file, where that is only a copy of text. */
  readonly alias?: string;
  /** What the module calls it, where not by its path: its base name, or `STANDARD_INPUT`. */
  readonly name?: string;
  readonly flags: readonly string[];
  readonly output: string;
  readonly signal?: AbortSignal;
}

export const STANDARD_INPUT = "<stdin>";

/** Makes what the compiler said name the input as the user knows it. */
export function withUsersName(said: string, { input, name = input, alias = input }: CompileJob): string {
  const escaped = name.replace(/[^\w/]/g, "\\$&");
  return said.replace(new RegExp(`(?<=^|[\\s"])${escaped}(?=$|[:"])`, "gm"), () => alias);
}

/** The complaints of the compiler's flag parser, which start with the program's name. */
function flagFaults(output: string): string[] {
  const pattern =
    /^\S+: ((?:Unknown command line argument|Did you mean|for the -|Too many positional).*?)(?:\s+Try: .*)?$/;
  return output.split("\n").flatMap((line) => pattern.exec(line)?.[1] ?? []);
}

/** The compiler calls every ONNX operator `torch.operator`, and names the real one only in the line that it quotes. */
function adviceFor(output: string): string {
  const operator = /error: failed to legalize operation 'torch\.operator'.*\n.*?torch\.operator "onnx\.([^"]+)"/.exec(
    output,
  )?.[1];
  if (!operator) return "Correct the program or the flags.";
  return `The compiler does not support the ONNX operator ${operator} as this model uses it. Fixing dynamic dimensions may help.`;
}

function failure(executable: string, job: CompileJob, { output, signal, exitCode }: Finished): CompileError {
  const command = formatCommand([executable, job.input, ...job.flags, "-o", "/dev/null"]);
  const repeat = `To repeat it, run:\n  ${command}`;
  const diagnostics = parsePrinted(output);
  if (signal || (exitCode ?? 0) > 125) {
    const how = signal === "SIGKILL" ? "SIGKILL, perhaps for lack of memory" : (signal ?? `exit code ${exitCode}`);
    const lines = [`the compiler crashed on ${job.label} (${how})`, excerpt(output, 12), repeat];
    return new CompileError("INTERNAL", lines.filter(Boolean).join("\n"), diagnostics, command);
  }
  const faults = flagFaults(output);
  if (faults.length > 0) {
    const advice = `Correct or remove it. To list the compiler's flags, run:\n  ${formatCommand([executable, "--help"])}`;
    const errors = faults.map((message) => ({ severity: "error" as const, message }));
    return new CompileError(
      "INVALID_ARGUMENT",
      ["the compiler refused a flag:", ...faults, advice].join("\n"),
      errors,
      command,
    );
  }
  const said = formatErrors(diagnostics) || excerpt(output, 12) || "the compiler wrote no module";
  const advice = `${adviceFor(output)} To see all that the compiler says, run:\n  ${command}`;
  return new CompileError(
    "INVALID_ARGUMENT",
    `could not compile ${job.label}:\n${said}\n${advice}`,
    diagnostics,
    command,
  );
}

/** The compiler has no flag to rename its input: a module holds the name by which the file was opened. */
function runCompiler(executable: string, { input, name, flags, output, signal }: CompileJob): Promise<Finished> {
  const rest = [...flags, "-o", output];
  if (name === undefined) return runProgram([executable, input, ...rest], signal);
  if (name === STANDARD_INPUT) return runProgram([executable, "-", ...rest], signal, { stdin: input });
  // A program may name files of kernels by relative paths.
  const search = `--iree-hal-executable-object-search-path=${process.cwd()}`;
  return runProgram([executable, name, search, ...rest], signal, { cwd: dirname(input) });
}

/** Returns what the compiler printed. */
export async function compileInChild(executable: string, job: CompileJob): Promise<string> {
  const finished = await runCompiler(executable, job);
  const output = withUsersName(finished.output, job);
  if (finished.succeeded && existsSync(job.output)) return output;
  throw diskFailure(output) ?? failure(executable, job, { ...finished, output });
}
