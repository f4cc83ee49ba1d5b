import { RtError } from "@rt/base";
import { toPath } from "@rt/formats/internal";
import { Parameters, type ParameterFiles } from "@rt/io";
import { compile } from "@rt/compiler-bridge";
import { type Device, load, type ModelSource, zeros } from "@rt/runtime";
import type { Backend } from "../engine/backend.ts";
import { readJson } from "../files.ts";
import type { BackendOptions } from "../options.ts";
import { Owned } from "../owned.ts";
import { ExportBackend } from "./backend.ts";
import { checkExportConfig, type ExportConfig } from "./config.ts";

/** A model as sharktank's `export_paged_llm_v1` writes it. */
export interface SharktankExport {
  /** A compiled module, or the path of the .mlir file. */
  readonly module: ModelSource;
  /** The path of its config.json, or the content. */
  readonly config: string | URL | object;
  readonly parameters: ParameterFiles;
  /** Needed only by an export with `--top-k`, whose results do not show it. */
  readonly vocabularySize?: number;
}

export function readExportConfig({ config }: SharktankExport): ExportConfig {
  const path = typeof config === "string" || config instanceof URL ? toPath(config) : undefined;
  return checkExportConfig(path ? readJson(path) : config, path ?? "the config");
}

/** `devices` has one for each cache. */
export async function openExport(
  { module, parameters, vocabularySize }: SharktankExport,
  config: ExportConfig,
  devices: readonly Device[],
  { pages = config.devicePages - 1, signal, progress }: BackendOptions,
  owned: Owned,
): Promise<Backend> {
  if (devices.length !== config.pageElements.length) {
    const expected = `this export has a cache for each of ${config.pageElements.length} devices`;
    throw new RtError("INVALID_ARGUMENT", `${expected}, but was given ${devices.length}`);
  }
  if (config.givesTopK && !vocabularySize) {
    throw new RtError("INVALID_ARGUMENT", 'an export with --top-k needs "vocabularySize", to check tokens against');
  }
  const isSource = (typeof module === "string" || module instanceof URL) && /\.mlir(bc)?$/.test(String(module));
  using compiled = isSource ? await compile(module, { device: devices, signal, progress }) : undefined;
  using weights = Parameters.open({ model: parameters });
  const model = owned.add(await load(compiled ?? module, { device: devices, parameters: weights, signal }));
  const caches = devices.map((device, index) =>
    owned.add(zeros([pages + 1, config.pageElements[index]], config.cacheType, { device })),
  );
  const exported = new Set(model.functions.map(({ name }) => name));
  const wanted = Object.entries(config.batchSizes).flatMap(([kind, sizes]) => sizes.map((size) => `${kind}_bs${size}`));
  const missing = wanted.find((name) => !exported.has(name));
  if (missing)
    throw new RtError("INVALID_ARGUMENT", `the config is of another export: the module has no function ${missing}`);
  const backend = new ExportBackend(config, model, caches, owned);
  const width = await backend.probe();
  backend.vocabularySize = config.givesTopK ? (vocabularySize as number) : width;
  return backend;
}
