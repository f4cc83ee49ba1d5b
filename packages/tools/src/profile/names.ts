// Finds what the model itself calls each command of a module, by compiling its source again as far as the last listing.
import type { Module } from "@rt/vm";
import { listCallSites, LOCATED_IMPORTS } from "@rt/vm/internal";
import type { SourceSetting } from "../compile-source.ts";
import { loadCompilerBridge } from "../lazy.ts";
import type { CommandInfo, CommandInfos } from "./rows.ts";

export const isOnnx = (path: string): boolean => loadCompilerBridge().checkSource(path).kind === "onnx";

/** `shapes` are those of the call's inputs. It is empty where the listing does not match the module. */
export async function nameCommands(
  module: Module,
  { path, options }: SourceSetting,
  shapes: readonly (readonly number[])[],
): Promise<CommandInfos> {
  const { explainOnnx, listImportCalls } = loadCompilerBridge();
  const calls = (await listImportCalls(path, options)).filter(({ callee }) => LOCATED_IMPORTS.test(callee));
  const sites = listCallSites(module);
  if (calls.length !== sites.length) return new Map();
  const steps = new Map(
    (isOnnx(path) ? (await explainOnnx(path, options, shapes)).steps : []).map((step) => [step.id, step]),
  );
  return new Map(
    calls.flatMap(({ line, stepIds }, index): [string, CommandInfo][] => {
      const {
        node = line,
        operator,
        type,
        bytes,
        operations,
      } = stepIds.flatMap((id) => steps.get(id) ?? []).at(-1) ?? {};
      return node ? [[sites[index], { node, operator, type, bytes, operations }]] : [];
    }),
  );
}
