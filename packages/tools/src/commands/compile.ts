import { RtError } from "@rt/base";
import { formatCommand } from "@rt/base/internal";
import type { CompiledModule } from "@rt/compiler-bridge";
import { decodeText } from "@rt/formats/internal";
import { statSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import { compileSource } from "../compile-source.ts";
import { readPieces, readStandardInput, saveFile } from "../files.ts";
import { COMPILE_FLAGS } from "../flags/compiling.ts";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs } from "../flags/spec.ts";
import { note, print } from "../terminal.ts";

const USAGE = `usage: rt compile MODEL [-o OUTPUT] [flags] [-- compiler flags]
Compiles an .onnx or .mlir file, or MLIR on standard input (-), to a .vmfb module. An ONNX model's weights go to an .irpa file beside it.`;

const FLAGS = {
  output: {
    type: "string",
    help: "Also -o. The default is the model's name with .vmfb, in this folder; - is standard output.",
  },
  ...COMPILE_FLAGS,
} as const satisfies FlagSpecs;

function checkDestination(path: string, model: string): void {
  const [existing, source] = [path, model].map((file) => statSync(file, { throwIfNoEntry: false }));
  const refuse = (reason: string): RtError => new RtError("INVALID_ARGUMENT", `cannot write "${path}": ${reason}`);
  if (existing?.isDirectory()) throw refuse("it is a folder; name a file with -o");
  if (existing && existing.ino === source?.ino && existing.dev === source.dev) throw refuse("it is the model itself");
  if (!statSync(dirname(path), { throwIfNoEntry: false })) throw refuse("its folder does not exist");
}

/** The weights go first, so that a new module never lies beside none. */
function save(compiled: CompiledModule, output: string, model: string): void {
  const { dir, name } = parse(output.startsWith("/dev/") ? parse(model).base : output);
  const runFlags = [`--module=${output}`];
  for (const [scope, [weights]] of Object.entries(compiled.parameters)) {
    const path = join(dir, `${name}${output.endsWith(".irpa") ? ".weights" : ""}.irpa`);
    checkDestination(path, model);
    saveFile(path, readPieces(weights));
    runFlags.push(`--parameters=${scope}=${path}`);
  }
  saveFile(output, readPieces(compiled.path));
  if (runFlags.length > 1)
    note(`the weights are in a file of their own; use: ${formatCommand(["rt", "run", ...runFlags])}`);
}

export async function main(args: readonly string[]): Promise<number> {
  const spelledOut = args.map((word) => word.replace(/^-o(?==|$)/, "--output"));
  const { values, positionals, help } = parseFlags(spelledOut, FLAGS);
  if (help) {
    print(formatHelp(USAGE, FLAGS));
    return 0;
  }
  if (positionals.length !== 1) {
    const got = positionals.length === 0 ? "none" : positionals.join(", ");
    throw new RtError("INVALID_ARGUMENT", `expected one model to compile, but got ${got}; see "rt compile --help"`);
  }
  const [model] = positionals;
  const named = values.output || `${model === "-" ? "model" : parse(model).name}.vmfb`;
  const output = named === "-" ? "/dev/stdout" : named;
  checkDestination(output, model);

  const source = model === "-" ? { text: decodeText(readStandardInput()), name: "<stdin>" } : model;
  const compiled = await compileSource(source, values);
  try {
    save(compiled, output, model);
  } finally {
    compiled.dispose();
  }
  return 0;
}
