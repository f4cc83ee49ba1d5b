import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { buildModule, MODULE_FILE } from "./build-module.ts";
import { type Entry, obtainEntry } from "./cache/entry.ts";
import { chooseKernels } from "./kernel-choice.ts";
import { importOnnx, type ImportSettings, ONNX_SCOPE, PROGRAM_FILE, WEIGHTS_FILE } from "./onnx/import.ts";
import { checkOptions, type CompileOptions, type Precision } from "./options.ts";
import { CompiledModule } from "./output.ts";
import { attemptsFor, LAST_RESORTS } from "./presets.ts";
import { throwIfAborted } from "./progress.ts";
import { type CheckedSource, checkSource, type OnnxSource, type SourceInput } from "./source.ts";
import { type ResolvedTargets, resolveTargets } from "./targets.ts";

/** A source as an MLIR file. */
interface Program {
  readonly input: string;
  readonly label: string;
  readonly parameters?: Record<string, string[]>;
  readonly flags?: readonly string[];
  readonly fallbacks: readonly string[];
  readonly entry?: Entry<unknown>;
}

/** @rt/graph has folded the constants, and writes only dialects and types that the compiler takes as they are. */
export const GRAPH_FLAGS: readonly string[] = [
  "--iree-input-type=none",
  "--iree-opt-const-eval=false",
  "--iree-input-demote-f64-to-f32=false",
];

function precisionNotes({ precision = "f32" }: CompileOptions, used: Precision): string[] {
  if (precision === used) return [];
  return [
    `the precision ${precision} was not used: it takes rt's kernels, for an ONNX model on "cuda", or for bf16 on "cpu"`,
  ];
}

export function importSettings(options: CompileOptions, targets: ResolvedTargets): ImportSettings {
  const { kernels, target, precision } = chooseKernels(targets, options);
  // These cross to another thread, as plain data.
  const { dimensions, inputs } = JSON.parse(
    JSON.stringify({ dimensions: options.dimensions, inputs: options.inputs }),
  ) as CompileOptions;
  return { dimensions, inputs, kernels, target, precision, trace: options.trace ?? false };
}

async function prepareOnnx(source: OnnxSource, options: CompileOptions, targets: ResolvedTargets): Promise<Program> {
  const settings = importSettings(options, targets);
  const { precision, notes } = chooseKernels(targets, options);
  const entry = await importOnnx(source, settings, options);
  const weights = join(entry.folder, WEIGHTS_FILE);
  return {
    input: join(entry.folder, PROGRAM_FILE),
    label: source.label,
    // Among the constants that the compiler would compute at load, a scatter may overwrite its operand.
    flags: [...GRAPH_FLAGS, "--iree-opt-const-expr-hoisting=false"],
    parameters: existsSync(weights) ? { [ONNX_SCOPE]: [weights] } : undefined,
    fallbacks: [...entry.details.warnings, ...notes, ...precisionNotes(options, precision)],
    entry,
  };
}

async function prepareMlir(source: Exclude<CheckedSource, OnnxSource>, options: CompileOptions): Promise<Program> {
  const fallbacks = precisionNotes(options, "f32");
  if (Object.keys({ ...options.dimensions, ...options.inputs }).length > 0) {
    throw new RtError(
      "INVALID_ARGUMENT",
      "only an ONNX model has named dimensions and inputs; in MLIR, write the sizes in the types",
    );
  }
  const flags = options.trace ? ["--iree-flow-trace-dispatch-tensors"] : [];
  if (source.kind !== "text")
    return { input: source.path.replace(/^[-@]/, "./$&"), label: source.path, flags, fallbacks };

  // Text becomes a file, so that a failure's command and a backtrace's lines have one to name.
  const file = `${basename(source.name, ".mlir").slice(0, 60)}.mlir`;
  const build = (folder: string): Promise<void> => writeFile(join(folder, file), source.text);
  const entry = await obtainEntry({ inputs: ["text", file, source.text], build }, options);
  return { input: join(entry.folder, file), label: source.name, flags, fallbacks, entry };
}

type FrontEnd<Source> = (source: Source, options: CompileOptions, targets: ResolvedTargets) => Promise<Program>;

/** What makes MLIR of each kind of source. */
const FRONT_ENDS: { [Source in CheckedSource as Source["kind"]]: FrontEnd<Source> } = {
  onnx: prepareOnnx,
  mlir: prepareMlir,
  text: prepareMlir,
};

/** Compiles MLIR or an ONNX model, or finds the result in the cache. `load` of @rt/runtime takes what it gives. */
export async function compile(source: SourceInput, options: CompileOptions = {}): Promise<CompiledModule> {
  const held: (Entry<unknown> | undefined)[] = [];
  const release = (): void => held.forEach((entry) => entry?.release());
  try {
    checkOptions(options);
    throwIfAborted(options.signal);
    const { preset = "default", onWarning = (message) => process.emitWarning(message, "RtWarning") } = options;
    const checked = checkSource(source);
    const targets = await resolveTargets(options, options.flags ?? []);
    const program = await (FRONT_ENDS[checked.kind] as FrontEnd<CheckedSource>)(checked, options, targets);
    const { input, label, flags = [], parameters = {}, fallbacks, entry } = program;
    held.push(entry);

    const unfit =
      preset === "fast" && !targets.cpuOnly ? ['the fast preset is for the target "cpu", so it was not used'] : [];
    const warnings = [...fallbacks, ...unfit];
    for (const warning of warnings) onWarning(warning);
    const attempts = [
      ...attemptsFor(targets.cpuOnly ? preset : "default"),
      ...(checked.kind === "onnx" ? LAST_RESORTS : []),
    ];
    const alias = checked.kind === "text" ? label : undefined;
    const module = await buildModule(
      { input, label, alias, generated: entry !== undefined, targetFlags: [...targets.flags, ...flags], attempts },
      { ...options, onWarning },
    );
    held.push(module);

    for (const warning of module.details.fallbacks) onWarning(warning);
    const report = { ...module.details, path: join(module.folder, MODULE_FILE), parameters, cached: module.cached };
    return new CompiledModule(
      { ...report, fallbacks: [...targets.fallbacks, ...warnings, ...module.details.fallbacks] },
      release,
    );
  } catch (error) {
    release();
    throw toRtError(error);
  }
}
