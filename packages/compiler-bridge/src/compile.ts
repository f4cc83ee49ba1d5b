import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { buildModule, MODULE_FILE } from "./build-module.ts";
import { type Entry, obtainEntry } from "./cache/entry.ts";
import { throwIfAborted } from "./folders.ts";
import { importOnnx, ONNX_SCOPE } from "./onnx/import.ts";
import { checkOptions, type CompileOptions } from "./options.ts";
import { CompiledModule } from "./output.ts";
import { attemptsFor } from "./presets.ts";
import { type CheckedSource, checkSource, type SourceInput } from "./source.ts";
import { resolveTargets } from "./targets.ts";

/** A source as an MLIR file. */
interface Program {
  readonly input: string;
  readonly label: string;
  readonly parameters?: Record<string, string[]>;
  readonly fallbacks?: readonly string[];
  readonly entry?: Entry<unknown>;
}

async function prepareProgram(source: CheckedSource, options: CompileOptions): Promise<Program> {
  if (source.kind === "onnx") {
    const salt = options.cache === false ? randomUUID() : undefined;
    const entry = await importOnnx(source.path, options.dimensions ?? {}, salt, options);
    const weights = join(entry.folder, "model.irpa");
    const parameters = existsSync(weights) ? { [ONNX_SCOPE]: [weights] } : undefined;
    return {
      input: join(entry.folder, "model.mlir"),
      label: source.path,
      parameters,
      fallbacks: entry.details.fallbacks,
      entry,
    };
  }
  if (Object.keys(options.dimensions ?? {}).length > 0) {
    throw new RtError(
      "INVALID_ARGUMENT",
      "only an ONNX model has named dimensions; in MLIR, write the sizes in the types",
    );
  }
  if (source.kind !== "text") return { input: source.path.replace(/^[-@]/, "./$&"), label: source.path };

  // Text becomes a file, so that a failure's command and a backtrace's lines have one to name.
  const file = `${basename(source.name, ".mlir").slice(0, 60)}.mlir`;
  const build = (folder: string): Promise<void> => writeFile(join(folder, file), source.text);
  const entry = await obtainEntry({ inputs: ["text", file, source.text], build }, options);
  return { input: join(entry.folder, file), label: source.name, entry };
}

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
    const { input, label, parameters = {}, fallbacks = [], entry } = await prepareProgram(checked, options);
    held.push(entry);

    const attempts = attemptsFor(targets.cpuOnly ? preset : "default");
    const alias = checked.kind === "text" ? label : undefined;
    const module = await buildModule(
      { input, label, alias, generated: entry !== undefined, targetFlags: targets.flags, attempts },
      options,
    );
    held.push(module);

    const unfit =
      preset === "fast" && !targets.cpuOnly ? ['the fast preset is for the target "cpu", so it was not used'] : [];
    const warnings = [...fallbacks, ...unfit, ...module.details.fallbacks];
    for (const warning of warnings) onWarning(warning);
    const report = { ...module.details, path: join(module.folder, MODULE_FILE), parameters, cached: module.cached };
    return new CompiledModule({ ...report, fallbacks: [...targets.fallbacks, ...warnings] }, release);
  } catch (error) {
    release();
    throw toRtError(error);
  }
}
