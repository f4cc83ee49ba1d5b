import { RtError } from "@rt/base";
import { invalidArgument, nearestNames } from "@rt/base/internal";
import type { Preset } from "./presets.ts";
import type { WorkOptions } from "./progress.ts";
import { flagName, type TargetOptions } from "./targets.ts";

export type Precision = "f32" | "tf32" | "bf16" | "f16";

/** What is fixed of an ONNX model's input. A call with another shape or other values fails. */
export interface FixedInput {
  /** null leaves a dimension as the file has it. */
  readonly shape: readonly (number | null)[];
  /** All its elements, for a model whose structure depends on them. */
  readonly values?: readonly number[];
}

export interface CompileOptions extends TargetOptions, WorkOptions {
  /** `fast` tries flags that make CPU kernels faster, and falls back where the compiler fails with them. */
  readonly preset?: Preset;
  /** More flags for the compiler, one in each string. They override those that rt chooses. */
  readonly flags?: readonly string[];
  /** For ONNX: sizes for dynamic dimensions, by name, as in `{ batch_size: 1 }`. */
  readonly dimensions?: Readonly<Record<string, number>>;
  /** For ONNX: fixes inputs by name, for a model that declares no shape for them, or whose ranks depend on them. */
  readonly inputs?: Readonly<Record<string, FixedInput>>;
  /** For ONNX: `false` leaves every step to the compiler's own kernels, which gives a module that IREE's runtime runs too. */
  readonly kernels?: boolean;
  /** For ONNX: lets matrix products round their operands to this type. The default, `f32`, rounds nothing. */
  readonly precision?: Precision;
  /** Makes a slower module, which gives `traceTensors` each value of an ONNX model, or the tensors of each dispatch of MLIR. */
  readonly trace?: boolean;
  /** Runs the compiler on a thread of this process. If it crashes, so does the process. */
  readonly inProcess?: boolean;
  /** `false` compiles afresh, whatever the cache holds. */
  readonly cache?: boolean;
  /** Hears of what was done otherwise than asked. The default is `process.emitWarning`. */
  readonly onWarning?: (message: string) => void;
}

type Rule = readonly [expected: string, holds: (value: unknown) => boolean];

const isFlag = (flag: unknown): boolean => typeof flag === "string" && !flag.includes("\0");
const isSize = (size: unknown): boolean => Number.isSafeInteger(size) && (size as number) >= 0;
function isFixedInput(input: unknown): boolean {
  const { shape, values = [] } = Object(input) as FixedInput;
  const isShape =
    Array.isArray(shape) && shape.length <= 64 && Array.from(shape).every((size) => size === null || isSize(size));
  return isShape && Array.isArray(values) && values.findIndex((value) => !Number.isFinite(value)) < 0;
}
const BOOLEAN: Rule = ["true or false", (value) => typeof value === "boolean"];
const CHECKED_LATER: Rule = ["", () => true];

const RULES: Readonly<Record<keyof CompileOptions, Rule>> = {
  target: CHECKED_LATER,
  device: CHECKED_LATER,
  preset: ['"default" or "fast"', (value) => value === "default" || value === "fast"],
  flags: ["an array of strings", (value) => Array.isArray(value) && value.findIndex((flag) => !isFlag(flag)) < 0],
  dimensions: [
    "whole numbers from 0 by name, as in { batch_size: 1 }",
    (value) => typeof value === "object" && value !== null && Object.values(value).every(isSize),
  ],
  inputs: [
    "shapes by name, as in { x: { shape: [1, null] } }",
    (value) => typeof value === "object" && value !== null && Object.values(value).every(isFixedInput),
  ],
  kernels: BOOLEAN,
  precision: ['"f32", "tf32", "bf16" or "f16"', (value) => ["f32", "tf32", "bf16", "f16"].includes(value as string)],
  trace: BOOLEAN,
  inProcess: BOOLEAN,
  cache: BOOLEAN,
  onWarning: ["a function", (value) => typeof value === "function"],
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
  progress: ["false or a function", (value) => value === false || typeof value === "function"],
};

/** Checks the options of a function that takes those called `names`. */
export function checkOptions(options: CompileOptions, names: readonly string[] = Object.keys(RULES)): void {
  if (typeof options !== "object" || options === null) throw invalidArgument("the options", "an object", options);
  for (const [name, value] of Object.entries(options)) {
    if (!names.includes(name)) {
      const [nearest] = nearestNames(name, names);
      const hint = nearest ? `did you mean "${nearest}"?` : `the options are ${names.join(", ")}`;
      throw new RtError("INVALID_ARGUMENT", `there is no option "${name}"; ${hint}`);
    }
    const [expected, holds] = RULES[name as keyof CompileOptions];
    if (value !== undefined && !holds(value)) throw invalidArgument(name, expected, value);
  }
  if (options.flags?.some((flag) => flag.startsWith("-") && flagName(flag) === "o")) {
    throw new RtError("INVALID_ARGUMENT", "flags must not hold -o; the result's path says where the module is");
  }
}
