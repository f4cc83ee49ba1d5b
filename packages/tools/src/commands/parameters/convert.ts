import { RtError } from "@rt/base";
import { formatOf, readHead, toPath, withFile } from "@rt/formats/internal";
import { type NewParameter, type ParameterInfo, Parameters } from "@rt/io";
import { statSync } from "node:fs";
import type { FlagValues } from "../../flags/spec.ts";
import { note } from "../../terminal.ts";
import { plural, suggestion } from "../../text.ts";
import {
  INPUT_FLAGS,
  OUTPUT_FLAGS,
  outputOf,
  parseAction,
  splitAssignment,
  usageError,
  withInputs,
  writeOutput,
} from "./action.ts";
import { parsePattern } from "./create.ts";

const FLAGS = {
  ...INPUT_FLAGS,
  exclude: { type: "strings", help: "The name of a parameter to leave out." },
  rename: { type: "strings", help: "OLD=NEW. Other flags take the old name." },
  splat: {
    type: "strings",
    help: "Replaces a parameter: NAME with zeros, NAME=f32=4.5 or NAME=x32=CAFEF00D with that.",
  },
  strip: { type: "boolean", help: "Replaces every stored parameter with zeros, but those that --splat names." },
  ...OUTPUT_FLAGS,
} as const;

const ZERO = Uint8Array.of(0);

function parseReplacement(text: string): [name: string, pattern: Uint8Array] {
  if (!text.includes("=")) return [text, ZERO];
  const [name, value] = splitAssignment(text, "--splat=NAME=TYPE=ELEMENT");
  return [name, parsePattern(...splitAssignment(value, `TYPE=ELEMENT after --splat=${name}=`))];
}

function edit(source: Parameters, flags: FlagValues<typeof FLAGS>): NewParameter[] {
  const all = source.list();
  const excluded = new Set(flags.exclude);
  const newNames = new Map(flags.rename.map((text) => splitAssignment(text, "--rename=OLD=NEW")));
  const patterns = new Map(flags.splat.map(parseReplacement));
  const names = new Set(all.map(({ name }) => name));
  for (const name of [...excluded, ...newNames.keys(), ...patterns.keys()]) {
    if (!names.has(name))
      throw new RtError("NOT_FOUND", `no input has the parameter "${name}"${suggestion(name, names)}`);
  }
  const toNew = ({ name, scope, byteLength, dtype, shape, metadata, splat }: ParameterInfo): NewParameter => ({
    ...{ byteLength, dtype, shape, metadata },
    name: newNames.get(name) ?? name,
    splat: patterns.get(name) ?? splat ?? (flags.strip ? ZERO : undefined),
    read: (offset, length) => source.read(name, { scope, offset, length }),
  });
  return all.filter(({ name }) => !excluded.has(name)).map(toNew);
}

function noteLostTypes(path: string, wanted: readonly NewParameter[]): void {
  const written = Parameters.open(path);
  const types = new Map(written.list().map(({ name, dtype }) => [name, dtype?.replace(/^si/, "i")]));
  written.dispose();
  const lost = wanted.filter(({ name, dtype }) => dtype !== undefined && dtype.replace(/^si/, "i") !== types.get(name));
  if (lost.length === 0) return;
  const example = `"${lost[0].name}" was ${lost[0].dtype} and is ${types.get(lost[0].name) ?? "untyped"}`;
  note(`this format lacks the type of ${plural(lost.length, "parameter")}, whose bytes are unchanged: ${example}`);
}

function checkStripTarget(flags: FlagValues<typeof FLAGS>, inputs: ReadonlySet<string>): void {
  const { path, format } = outputOf(flags);
  if (format !== "irpa") throw usageError(`only .irpa files have splats, but the output is .${format}`);
  const output = statSync(path, { throwIfNoEntry: false });
  if (![...inputs].map((input) => statSync(input)).some(({ dev, ino }) => dev === output?.dev && ino === output.ino))
    return;
  throw usageError(`stripping ${path} in place would lose its data; give another --output`);
}

function run(args: readonly string[], usage: string): void {
  const flags = parseAction(args, usage, FLAGS);
  if (!flags) return;
  const { path, format } = outputOf(flags.values);
  withInputs(flags, (source, paths) => {
    const all = source.list();
    if (flags.values.strip) checkStripTarget(flags.values, new Set(all.map((info) => info.path)));
    const parameters = edit(source, flags.values);
    // A file with no tensors, such as a vocabulary or the first part of a split set, has metadata too.
    const named = paths.find((input) => formatOf(withFile(toPath(input), readHead)) === format);
    writeOutput(flags.values, parameters, named ?? all.find((info) => info.format === format)?.path);
    if (!flags.values.quiet) noteLostTypes(path, parameters);
  });
}

export function convert(args: readonly string[]): void {
  run(args, "rt parameters convert FILE... --output=FILE\n\nWrites the parameters of all the inputs to one file.");
}

export function strip(args: readonly string[]): void {
  const usage = "rt parameters strip FILE... --output=FILE.irpa\n\nKeeps names, types and sizes, and drops the data.";
  run(["--strip", ...args], usage);
}
