import type { CompiledModule, CompileOptions, SourceInput } from "@rt/compiler-bridge";
import { type CompileFlags, toCompileOptions } from "./flags/compiling.ts";
import { loadCompilerBridge } from "./lazy.ts";
import { note, printError } from "./terminal.ts";

/** Compiles as the flags say. Warnings are shown as they come, so a failure does not lose them. */
export async function compileSource(
  source: SourceInput,
  flags: CompileFlags,
  { device, inputs }: Pick<CompileOptions, "device" | "inputs"> = {},
): Promise<CompiledModule> {
  const shown = new Set<string>();
  const onWarning = (warning: string): void => {
    if (!shown.has(warning)) note(warning);
    shown.add(warning);
  };
  const options = toCompileOptions(flags);
  const compiled = await loadCompilerBridge().compile(source, {
    ...options,
    inputs: { ...inputs, ...options.inputs },
    device,
    onWarning,
  });
  printError(compiled.log);
  compiled.fallbacks.forEach(onWarning);
  return compiled;
}
