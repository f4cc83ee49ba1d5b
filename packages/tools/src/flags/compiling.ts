// The flags of every command that compiles a source, and the options of compile() that they stand for.
import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import type { CompileOptions, FixedInput, Precision, Preset, Target, Targets } from "@rt/compiler-bridge";
import type { FlagValues } from "./spec.ts";

export const COMPILE_FLAGS = {
  target: {
    type: "strings",
    help: `What to compile for: cpu, vmvx, cuda or hip, perhaps with an architecture: cpu:x86-64-v3, cuda:sm_80, hip:gfx942.
Repeat it for several devices, and name each as in --target=first=cpu. The default follows --device, or else is cpu.`,
  },
  preset: {
    type: "string",
    default: "default",
    choices: ["default", "fast"],
    help: "fast tries flags that make CPU kernels faster, and falls back where the compiler fails with them.",
  },
  dimension: { type: "strings", help: "Fixes a dynamic dimension of an ONNX model, as in --dimension=batch_size=1." },
  fix_input: {
    type: "strings",
    help: `Fixes the shape of an ONNX model's input, as in --fix_input=x=1x?x3, and perhaps its values: --fix_input=axes=2=0,1.
rt run does this by itself where a model needs it.`,
  },
  kernels: {
    type: "boolean",
    default: true,
    help: "false leaves all of an ONNX model to the compiler's own kernels, which gives a module that IREE runs too.",
  },
  precision: {
    type: "string",
    default: "f32",
    choices: ["f32", "tf32", "bf16", "f16"],
    help: "Lets the matrix products of an ONNX model round their operands to this type.",
  },
  trace: { type: "boolean", help: "Makes a module that shows each value that it computes, by name. It is slower." },
  cache: { type: "boolean", default: true, help: "false compiles afresh, whatever the cache holds." },
  compiler_flag: {
    type: "strings",
    collects: ["iree-", "mlir-"],
    help: "A flag for IREE's compiler. Those that start with --iree- or --mlir-, and all after --, go there by themselves.",
  },
} as const;

export type CompileFlags = FlagValues<typeof COMPILE_FLAGS>;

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

function parseFixedInputs(texts: readonly string[]): Record<string, FixedInput> {
  const pattern = /^(.+?)=((?:(?:\d+|\?)(?:x(?:\d+|\?))*)?(?:=-?\d+(?:,-?\d+)*)?)$/;
  return Object.fromEntries(
    parsePairs("--fix_input", "NAME=SHAPE or NAME=SHAPE=VALUES", texts, pattern).map(([name, text]) => {
      const [sizes, values] = text.split("=");
      const shape = sizes ? sizes.split("x").map((size) => (size === "?" ? null : Number(size))) : [];
      return [name, { shape, values: values?.split(",").map(Number) }];
    }),
  );
}

export function toCompileOptions(flags: CompileFlags): CompileOptions {
  const sizes = parsePairs("--dimension", "NAME=SIZE, with a whole number from 0", flags.dimension, /^(.+)=(\d+)$/);
  return {
    target: parseTargets(flags.target),
    preset: flags.preset as Preset,
    dimensions: Object.fromEntries(sizes.map(([name, size]) => [name, Number(size)])),
    inputs: parseFixedInputs(flags.fix_input),
    kernels: flags.kernels,
    precision: flags.precision as Precision,
    trace: flags.trace,
    cache: flags.cache,
    flags: flags.compiler_flag,
  };
}

/** The names of the flags that are not at their defaults. */
export function changedCompileFlags(flags: CompileFlags): string[] {
  return Object.entries(COMPILE_FLAGS)
    .filter(
      ([name, spec]) =>
        String(flags[name as keyof CompileFlags] ?? "") !==
        String("default" in spec ? spec.default : spec.type === "boolean" ? false : ""),
    )
    .map(([name]) => name);
}
