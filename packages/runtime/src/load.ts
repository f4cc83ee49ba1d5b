import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { type CompiledSource, OwnedBytes, Resource } from "@rt/base";
import { borrow, invalidArgument, toRtError } from "@rt/base/internal";
import { Device, type WaitOptions } from "@rt/hal";
import { type HalDevice, limitsOf } from "@rt/hal/internal";
import type { Parameters, ParameterSources } from "@rt/io";
import { type HostModule, Module, type ModuleOptions } from "@rt/vm";
import { DEFAULT_DEVICE, openDeviceNow } from "./devices.ts";
import { Instance, startProgram } from "./instance.ts";
import { type AnyFunctions, Model } from "./model.ts";
import { loadIo, Program, type ProgramOptions } from "./program.ts";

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

function readModule(source: ModelSource, options: ModuleOptions): Module {
  if (typeof source === "string" || source instanceof URL) return Module.fromFile(pathOf(source), options);
  if (ArrayBuffer.isView(source)) return Module.copy(source, options);
  // One that was transferred is empty, and has no views.
  if (types.isAnyArrayBuffer(source))
    return Module.copy(source.byteLength > 0 ? new Uint8Array(source) : new Uint8Array(), options);
  if (source instanceof OwnedBytes) return Module.wrap(source, options);
  if (source instanceof Module) return source.clone();
  if (!isCompiled(source))
    throw invalidArgument("the module", "a path, a file's URL, bytes or a compiler's output", source);
  const bytes = source.map();
  try {
    return Module.wrap(bytes, options);
  } finally {
    bytes.dispose();
  }
}

function takeDevice(device: Device | string): HalDevice {
  if (typeof device !== "string") return borrow<HalDevice>(device, Device, "device").retain();
  const opened = openDeviceNow(device);
  const taken = takeDevice(opened);
  opened.dispose();
  return taken;
}

function takeParameters(parameters: ParameterSources | Parameters): Parameters {
  const { Parameters } = loadIo();
  return parameters instanceof Parameters ? parameters.clone() : Parameters.open(parameters);
}

/** Takes its own reference to everything, before any of it can be disposed. */
function gather(program: Program, source: ModelSource, options: LoadOptions): void {
  const { device = DEFAULT_DEVICE, imports = [], verifyChecksums } = options;
  if (!Array.isArray(imports)) throw invalidArgument("imports", "an array", imports);
  for (const each of imports) {
    const isHostModule = typeof (each as HostModule | null)?.createState === "function";
    program.modules.push(isHostModule ? (each as HostModule) : readModule(each as ModelSource, { verifyChecksums }));
  }
  program.modules.push(readModule(source, { verifyChecksums }));

  const devices: readonly (Device | string)[] = Array.isArray(device) ? device : [device];
  if (devices.length === 0) throw invalidArgument("device", "at least one device", device);
  for (const each of devices) {
    const taken = takeDevice(each);
    program.devices.push(taken);
    if (typeof each === "string") program.ownDevices.push(taken);
  }

  const parameters = options.parameters ?? (isCompiled(source) ? source.parameters : undefined);
  if (parameters !== undefined) program.parameters = takeParameters(parameters);
}

/** Reads and checks a module, and runs its initializers. The caller keeps all that it passes, and may dispose it at once. */
export async function load<Functions = AnyFunctions>(
  source: ModelSource,
  options: LoadOptions = {},
): Promise<Model<Functions>> {
  const limits = limitsOf(options);
  const program = new Program(options);
  try {
    gather(program, source, options);
    return new Model(new Instance(program, await startProgram(program, limits)));
  } catch (error) {
    program.release();
    throw toRtError(error);
  }
}
