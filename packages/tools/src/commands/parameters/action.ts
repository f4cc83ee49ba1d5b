import { RtError } from "@rt/base";
import { FORMAT_NAMES, listFormats } from "@rt/formats/internal";
import { type NewParameter, type ParameterFormat, Parameters, writeParameters } from "@rt/io";
import { extname } from "node:path";
import { formatHelp } from "../../flags/help.ts";
import { type ParsedFlags, parseFlags } from "../../flags/parse.ts";
import type { FlagSpecs, FlagValues } from "../../flags/spec.ts";
import { groupByScope } from "../../run/parameter-flags.ts";
import { print } from "../../terminal.ts";
import { clip, formatBytes, plural } from "../../text.ts";

export const INPUT_FLAGS = {
  parameters: { type: "strings", help: "A file to read, as FILE or SCOPE=FILE. Files may also be given with no flag." },
} as const;

export const OUTPUT_FLAGS = {
  output: { type: "string", help: "The file to write. It may be one of the inputs." },
  format: { type: "string", help: "By default, the output's extension.", choices: FORMAT_NAMES as readonly string[] },
  alignment: { type: "integer", default: 64, help: "Of each parameter's data in an .irpa or .gguf file." },
  quiet: { type: "boolean", help: "Prints nothing on success." },
} as const;

export function usageError(message: string): RtError {
  return new RtError("INVALID_ARGUMENT", message);
}

/** Gives undefined once it has answered `--help`. */
export function parseAction<Specs extends FlagSpecs>(
  args: readonly string[],
  usage: string,
  specs: Specs,
): ParsedFlags<Specs> | undefined {
  const parsed = parseFlags(args, specs);
  if (!parsed.help) return parsed;
  print(formatHelp(usage, specs));
  return undefined;
}

/** Splits `NAME=REST` at its first equals sign. */
export function splitAssignment(text: string, form: string): [name: string, rest: string] {
  const at = text.indexOf("=");
  if (at <= 0 || at === text.length - 1) throw usageError(`expected ${form}, but got "${clip(text)}"`);
  return [text.slice(0, at), text.slice(at + 1)];
}

export function withInputs(
  flags: ParsedFlags<typeof INPUT_FLAGS>,
  use: (parameters: Parameters, paths: string[]) => void,
): void {
  const files = [...flags.positionals, ...flags.values.parameters];
  if (files.length === 0) throw usageError("expected a parameter file to read, but got none");
  const parameters = Parameters.open(groupByScope(files));
  try {
    use(parameters, Object.values(groupByScope(files)).flat());
  } finally {
    parameters.dispose();
  }
}

export function outputOf(flags: FlagValues<typeof OUTPUT_FLAGS>): { path: string; format: ParameterFormat } {
  if (!flags.output) throw usageError("expected --output=FILE, the file to write");
  const format = flags.format ?? extname(flags.output).slice(1).toLowerCase();
  if ((FORMAT_NAMES as readonly string[]).includes(format))
    return { path: flags.output, format: format as ParameterFormat };
  throw usageError(
    `"${flags.output}" does not end in ${listFormats((name) => `.${name}`)}; name its format with --format`,
  );
}

export function writeOutput(
  flags: FlagValues<typeof OUTPUT_FLAGS>,
  parameters: readonly NewParameter[],
  metadataFrom?: string,
): void {
  const { path, format } = outputOf(flags);
  writeParameters(path, parameters, { format, alignment: flags.alignment, metadataFrom });
  const total = parameters.reduce((sum, { byteLength, bytes }) => sum + (byteLength ?? bytes?.length ?? 0), 0);
  if (!flags.quiet) print(`wrote ${plural(parameters.length, "parameter")} of ${formatBytes(total)} to ${path}\n`);
}
