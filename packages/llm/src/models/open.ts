import { RtError } from "@rt/base";
import { chooseKernels, type KernelChoice, resolveTargets } from "@rt/compiler-bridge/internal";
import { Parameters } from "@rt/io";
import { PAGE_TOKENS } from "@rt/kernels/internal";
import { type Device, zeros } from "@rt/runtime";
import type { Backend } from "../engine/backend.ts";
import type { EngineOptions } from "../options.ts";
import type { Owned } from "../owned.ts";
import type { Architecture, Checkpoint } from "./architecture.ts";
import { CheckpointBackend, singleTokenShapes, type LoadedStage } from "./backend.ts";
import { loadStage, writeStage } from "./compile.ts";
import { layoutOf } from "./layout.ts";
import { pageElementsOf } from "./llama.ts";

const MIN_CACHE_BYTES = 512 << 20;
const MIN_CACHED_TOKENS = 8192;
const MAX_CONTEXTS = 32;

/** A quarter of the weights' size, but enough for one long conversation. */
function defaultPages(architecture: Architecture, weightBytes: number, contextLength: number | undefined): number {
  const pageBytes = 4 * pageElementsOf(architecture) * architecture.windows.length;
  const pagesOf = (tokens: number): number => Math.ceil(Math.min(tokens, architecture.contextLength) / PAGE_TOKENS);
  const affordable = Math.floor(Math.max(weightBytes / 4, MIN_CACHE_BYTES) / pageBytes);
  const useful = MAX_CONTEXTS * pagesOf(contextLength ?? Infinity);
  return Math.max(Math.min(affordable, useful), pagesOf(contextLength ?? MIN_CACHED_TOKENS));
}

/** The stages have one form of inputs, so all of them run on rt's kernels or none does. */
async function chooseForAll(
  devices: readonly Device[],
  stored: string,
  options: EngineOptions,
): Promise<KernelChoice[]> {
  const targets = await Promise.all(devices.map((device) => resolveTargets({ device }, [])));
  const kernels = targets.every((each) => chooseKernels(each, options).kernels);
  const choices = targets.map((each) => chooseKernels(each, { ...options, kernels }));
  const { precision } = options;
  if (!precision) {
    const own = stored === "f32" || stored === "f16" || stored === "bf16" ? stored : "tf32";
    return choices.map((choice) => (choice.target === "cuda" ? { ...choice, precision: own } : choice));
  }
  if (choices.every((choice) => choice.precision === precision)) return choices;
  const problem = `the precision ${precision} takes rt's kernels on CUDA${precision === "bf16" ? " or on a CPU" : ""}`;
  throw new RtError("INVALID_ARGUMENT", problem);
}

/** Each device gets a run of layers, with their caches. */
export async function openCheckpoint(
  checkpoint: Checkpoint,
  devices: readonly Device[],
  options: EngineOptions,
  owned: Owned,
): Promise<Backend> {
  const { architecture } = checkpoint;
  const parameters = owned.add(Parameters.open(checkpoint.paths));
  const { embeddings, layers } = layoutOf(checkpoint, parameters);
  if (devices.length > layers.length) {
    throw new RtError(
      "INVALID_ARGUMENT",
      `${checkpoint.label} has ${layers.length} layers, too few for ${devices.length} devices`,
    );
  }
  const listed = parameters.list();
  const files = [...new Set(listed.map(({ path }) => path))];
  const weightBytes = listed.reduce((sum, { byteLength }) => sum + byteLength, 0);
  const { pages = defaultPages(architecture, weightBytes, options.contextLength) } = options;
  const choices = await chooseForAll(devices, layers[0].down.weight.type, options);

  const stages: LoadedStage[] = [];
  for (const [index, device] of devices.entries()) {
    const [firstLayer, endLayer] = [index, index + 1].map((part) => Math.ceil((part * layers.length) / devices.length));
    const { kernels, target, precision } = choices[index];
    const folder = await writeStage(
      checkpoint,
      files,
      { firstLayer, endLayer, kernels, target, precision },
      options,
      owned,
    );
    const model = owned.add(await loadStage(folder, device, options));
    const caches = Array.from({ length: endLayer - firstLayer }, () =>
      owned.add(zeros([pages + 1, pageElementsOf(architecture)], "f32", { device })),
    );
    // Two modules share mapped weights, but a GPU would hold those twice.
    const shapes = [...singleTokenShapes(architecture, pages), ...caches.map(({ shape }) => shape)];
    const single = target === "cpu" ? owned.add(await loadStage(folder, device, options, shapes)) : undefined;
    stages.push({ model, single, caches, isRagged: kernels });
  }
  return new CheckpointBackend(architecture, embeddings, stages, owned);
}
