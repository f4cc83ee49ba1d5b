import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { type CompiledSource, OwnedBytes, Resource } from "@rt/base";
import { borrow, checkList, invalidArgument, limitsOf, nextTurn, toRtError, waitWithin } from "@rt/base/internal";
import { Device, type WaitOptions } from "@rt/hal";
import { type HalDevice, MAX_DEVICES } from "@rt/hal/internal";
import type { Parameters, ParameterSources } from "@rt/io";
import { type HostModule, Module, type ModuleOptions } from "@rt/vm";
import { DEFAULT_DEVICE, openOwnDevice } from "./devices.ts";
import { type AnyFunctions, Model } from "./model.ts";
import { loadIo, ModelParts, type ProgramOptions } from "./model-parts.ts";
import { Runner } from "./runner.ts";

const MAX_IMPORTS = 1000;

/** A path, the URL of a file, bytes, a compiler's output, or a module that is already read. */
export type ModelSource = string | URL | ArrayBufferView | ArrayBuffer | OwnedBytes | CompiledSource | Module;

export interface LoadOptions extends WaitOptions, ProgramOptions {
  /** One for each device that the module was compiled for. The default is `local-task`. */
  readonly device?: Device | string | readonly (Device | string)[];
  /** Weight files, by scope where there are several scopes. */
  readonly parameters?: ParameterSources | Parameters;
  /** Modules that this one imports from, each after those that it needs. */
  readonly imports?: readonly (ModelSource | HostModule)[];
  /** Whether to check the CRC-32 of each part of the file. The default is true. */
  readonly verifyChecksums?: boolean;
}

function isCompiled(source: unknown): source is CompiledSource {
  return source instanceof Resource && typeof (source as Partial<CompiledSource>).map === "function";
}

function pathOf(source: string | URL): string {
  if (typeof source === "string" && !/^(file|https?):\/\//.test(source)) return source;
  if (!String(source).startsWith("file:"))
    throw invalidArgument("the module", "a file (download it first)", String(source));
  try {
    return fileURLToPath(String(source));
  } catch (error) {
    throw invalidArgument("the module", `a local file's URL (${toRtError(error).message})`, String(source));
  }
}

/** It is done with `source` by the time that it returns its promise. */
async function readModule(source: ModelSource, options: ModuleOptions): Promise<Module> {
  if (typeof source === "string" || source instanceof URL) return Module.load(pathOf(source), options);
  if (ArrayBuffer.isView(source) || source instanceof OwnedBytes) return Module.load(source, options);
  // An ArrayBuffer that was transferred is empty, and making a view of it throws.
  if (types.isAnyArrayBuffer(source))
    return Module.load(source.byteLength > 0 ? new Uint8Array(source) : new Uint8Array(), options);
  if (source instanceof Module) return source.clone();
  if (!isCompiled(source))
    throw invalidArgument("the module", "a path, a file's URL, bytes or a compiler's output", source);
  const bytes = source.map();
  try {
    return Module.load(bytes, options);
  } finally {
    bytes.dispose();
  }
}

async function readImport(source: ModelSource | HostModule, options: ModuleOptions): Promise<Module | HostModule> {
  const isHostModule = typeof (source as HostModule | null)?.createState === "function";
  return isHostModule ? (source as HostModule) : readModule(source as ModelSource, options);
}

function takeDevices(parts: ModelParts, device: NonNullable<LoadOptions["device"]>): void {
  const devices: readonly (Device | string)[] = Array.isArray(device) ? device : [device];
  checkList("device", devices, MAX_DEVICES);
  if (devices.length === 0) throw invalidArgument("device", "at least one device", device);
  for (const each of devices) {
    const taken = typeof each === "string" ? openOwnDevice(each) : borrow<HalDevice>(each, Device, "device").retain();
    parts.devices.push(taken);
    if (typeof each === "string") parts.ownDevices.push(taken);
  }
}

function takeParameters(parameters: ParameterSources | Parameters): Parameters {
  const { Parameters } = loadIo();
  return parameters instanceof Parameters ? parameters.clone() : Parameters.open(parameters);
}

/** Takes its own reference to everything before it first waits, as the caller may then dispose any of it. */
async function gather(parts: ModelParts, source: ModelSource, options: LoadOptions): Promise<void> {
  const { device = DEFAULT_DEVICE, imports = [], verifyChecksums } = options;
  checkList("imports", imports, MAX_IMPORTS);
  const reading = Array.from(imports, (each) => readImport(each, { verifyChecksums }));
  reading.push(readModule(source, { verifyChecksums }));
  const takeRest = async (): Promise<undefined> => {
    takeDevices(parts, device);
    const parameters = options.parameters ?? (isCompiled(source) ? source.parameters : undefined);
    if (parameters !== undefined) parts.parameters = takeParameters(parameters);
  };
  const outcomes = await Promise.allSettled([...reading, takeRest()]);
  for (const outcome of outcomes)
    if (outcome.status === "fulfilled" && outcome.value) parts.modules.push(outcome.value);
  for (const outcome of outcomes) if (outcome.status === "rejected") throw toRtError(outcome.reason);
}

/** Reads and checks a module, and runs its initializers. The caller keeps all that it passes, and may dispose it at once. */
export async function load<Functions = AnyFunctions>(
  source: ModelSource,
  options: LoadOptions = {},
): Promise<Model<Functions>> {
  const limits = limitsOf(options);
  const parts = new ModelParts(options);
  const gathering = gather(parts, source, options);
  try {
    await waitWithin(limits, (end) => void gathering.then(() => end(), end));
    // Verifying a module and translating its initializers each take milliseconds, so the event loop turns between them.
    await nextTurn();
    return new Model(new Runner(parts, await parts.start(limits)));
  } catch (error) {
    // A module that was still being checked when the limits passed has to be released too.
    const release = (): void => parts.release();
    gathering.then(release, release);
    throw toRtError(error);
  }
}
