import type { CompiledModule, CompileOptions, SourceInput } from "@rt/compiler-bridge";
import { type CompileFlags, toCompileOptions } from "./flags/compiling.ts";
import { loadCompilerBridge } from "./lazy.ts";
import { note, printError } from "./terminal.ts";

/** A source file, with all that decides what it compiles to. */
export interface SourceSetting {
  readonly path: string;
  readonly options: CompileOptions;
}

type ForCall = Pick<CompileOptions, "device" | "inputs">;

export function optionsOf(flags: CompileFlags, { device, inputs }: ForCall): CompileOptions {
  const options = toCompileOptions(flags);
  return { ...options, inputs: { ...inputs, ...options.inputs }, device };
}

/** Compiles as the flags say. Warnings are shown as they come, so a failure does not lose them. */
export async function compileSource(
  source: SourceInput,
  flags: CompileFlags,
  forCall: ForCall = {},
): Promise<CompiledModule> {
  const shown = new Set<string>();
  const onWarning = (warning: string): void => {
    if (!shown.has(warning)) note(warning);
    shown.add(warning);
  };
  const compiled = await loadCompilerBridge().compile(source, { ...optionsOf(flags, forCall), onWarning });
  printError(compiled.log);
  compiled.fallbacks.forEach(onWarning);
  return compiled;
}
