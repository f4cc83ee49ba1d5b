import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import { compile, type CompiledModule, type Preset, type Target, type Targets } from "@rt/compiler-bridge";
import { statSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import { readStandardInput, readWhole, saveFile } from "../files.ts";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs } from "../flags/spec.ts";
import { note, print, printError } from "../terminal.ts";

const USAGE = `usage: rt compile MODEL [-o OUTPUT] [flags] [-- compiler flags]
Compiles an .onnx or .mlir file, or MLIR on standard input (-), to a .vmfb module. An ONNX model's weights go to an .irpa file beside it.
Flags that start with --iree- or --mlir-, and all after --, go to IREE's compiler.`;

const FLAGS = {
  output: {
    type: "string",
    help: "Also -o. The default is the model's name with .vmfb, in this folder; - is standard output.",
  },
  target: {
    type: "strings",
    help:
      "cpu (the default), vmvx, cuda or hip, perhaps with an architecture: cpu:x86-64-v3, cuda:sm_80, hip:gfx942. " +
      "Repeat it for several devices, and name each as in --target=first=cpu.",
  },
  preset: {
    type: "string",
    default: "default",
    choices: ["default", "fast"],
    help: "fast tries flags that make CPU kernels faster, and falls back where the compiler fails with them.",
  },
  dimension: { type: "strings", help: "Fixes a dynamic dimension of an ONNX model, as in --dimension=batch_size=1." },
  cache: { type: "boolean", default: true, help: "false compiles afresh, whatever the cache holds." },
} as const satisfies FlagSpecs;

function splitArguments(args: readonly string[]): { own: string[]; forCompiler: string[] } {
  const own: string[] = [];
  const forCompiler: string[] = [];
  const rest = [...args];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === "--") forCompiler.push(...rest.splice(0));
    else if (/^--?(iree|mlir)-/.test(word)) forCompiler.push(word);
    else own.push(word.replace(/^-o(?==|$)/, "--output"));
  }
  return { own, forCompiler };
}

function parsePairs(flag: string, expected: string, texts: readonly string[], pattern: RegExp): [string, string][] {
  const pairs = texts.map((text): [string, string] => {
    const [, name, value] = pattern.exec(text) ?? [];
    if (!name) throw invalidArgument(flag, expected, text);
    return [name, value];
  });
  const repeated = pairs.find(([name], index) => pairs.findIndex(([other]) => other === name) < index);
  if (repeated) throw new RtError("INVALID_ARGUMENT", `${flag} names "${repeated[0]}" twice`);
  return pairs;
}

function parseTargets(texts: readonly string[]): Targets | undefined {
  if (!texts.some((text) => text.includes("="))) return texts.length > 0 ? (texts as Target[]) : undefined;
  return Object.fromEntries(
    parsePairs("--target", "a name for every target, or for none", texts, /^(\w+)=(.+)$/),
  ) as Targets;
}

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
    saveFile(path, [readWhole(weights, "the weights")]);
    runFlags.push(`--parameters=${scope}=${path}`);
  }
  saveFile(output, [readWhole(compiled.path, "the module")]);
  if (runFlags.length > 1) note(`the weights are in a file of their own; use: rt run ${runFlags.join(" ")}`);
}

export async function main(args: readonly string[]): Promise<number> {
  const { own, forCompiler } = splitArguments(args);
  const { values, positionals, help } = parseFlags(own, FLAGS);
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

  const sizes = parsePairs("--dimension", "NAME=SIZE, with a size from 1", values.dimension, /^(.+)=([1-9]\d*)$/);
  const source = model === "-" ? { text: Buffer.from(readStandardInput()).toString(), name: "<stdin>" } : model;
  const compiled = await compile(source, {
    target: parseTargets(values.target),
    preset: values.preset as Preset,
    dimensions: Object.fromEntries(sizes.map(([name, size]) => [name, Number(size)])),
    cache: values.cache,
    flags: forCompiler,
    onWarning: () => {},
  });
  try {
    printError(compiled.log);
    compiled.fallbacks.forEach(note);
    save(compiled, output, model);
  } finally {
    compiled.dispose();
  }
  return 0;
}
