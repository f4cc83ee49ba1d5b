import { RtError } from "@rt/base";
import { invalidArgument } from "@rt/base/internal";
import { acceptedCudaArchitecture, DEFAULT_CUDA_ARCHITECTURE, findCudaArchitecture } from "./cuda-architecture.ts";
import { findHipArchitecture, hipAdvice } from "./hip-architecture.ts";
import type { Survey } from "./survey.ts";

export type TargetName = "cpu" | "vmvx" | "cuda" | "hip";

/** A kind of device, perhaps with its architecture: `cpu`, `cpu:x86-64-v3`, `cuda:sm_80`, `hip:gfx942`. */
export type Target = TargetName | `${Exclude<TargetName, "vmvx">}:${string}`;

/** One device; several in order; or several by the names that the program's affinities use. */
export type Targets = Target | readonly Target[] | Readonly<Record<string, Target>>;

/** A device to compile for: a `Device` of @rt/runtime, or its URI. */
export type DeviceLike =
  | string
  | {
      readonly info: { readonly uri?: string; readonly architecture?: string };
      readonly compileTarget?: string | readonly string[];
    };

export interface TargetOptions {
  /** The default follows `device`, and is `cpu` without one. */
  readonly target?: Targets;
  /** Gives the kind of target, and a GPU's architecture. */
  readonly device?: DeviceLike | readonly DeviceLike[];
  readonly signal?: AbortSignal;
}

export interface ResolvedTargets {
  readonly flags: readonly string[];
  /** Whether every kernel is native code for a CPU. */
  readonly cpuOnly: boolean;
  /** Where every device is an NVIDIA GPU: the architecture that the module is for. */
  readonly cudaArchitecture?: string;
  readonly fallbacks: readonly string[];
}

interface Choice {
  readonly kind: TargetName;
  readonly architecture?: string;
  readonly name?: string;
}

const DEVICE_FLAG = "--iree-hal-target-device=";
const DEVICE_TYPES: Readonly<Record<TargetName, string>> = { cpu: "local", vmvx: "local", cuda: "cuda", hip: "hip" };

export function flagName(flag: string): string {
  return flag.replace(/^--?/, "").split("=")[0];
}

function parseTarget(target: unknown, name?: string): Choice {
  const parts = typeof target === "string" ? /^(cpu|cuda|hip|vmvx$)(?::(.+))?$/.exec(target) : null;
  if (!parts)
    throw invalidArgument("target", "cpu, vmvx, cuda or hip, or one with its architecture, as in hip:gfx942", target);
  return { kind: parts[1] as TargetName, architecture: parts[2], name };
}

function parseTargets(targets: Targets): Choice[] {
  if (typeof targets !== "object" || targets === null) return [parseTarget(targets)];
  const choices = Object.entries(targets).map(([name, target]) =>
    parseTarget(target, Array.isArray(targets) ? undefined : name),
  );
  if (choices.length === 0) throw invalidArgument("target", "at least one target", targets);
  return choices;
}

function declaredTarget(device: DeviceLike): string | readonly string[] | undefined {
  return typeof device === "string" ? undefined : device?.compileTarget;
}

function parseDevice(device: DeviceLike): Choice {
  const info =
    typeof device === "string" ? { uri: device, architecture: undefined } : (device as typeof device | null)?.info;
  const hint = `${info?.uri ?? ""} ${info?.architecture ?? ""}`;
  if (/^cuda| sm_/.test(hint)) return { kind: "cuda", architecture: info?.architecture };
  if (/^hip| gfx/.test(hint)) return { kind: "hip", architecture: info?.architecture };
  if (typeof declaredTarget(device) === "string") return parseTarget(declaredTarget(device));
  if (/^local/.test(hint)) return { kind: "cpu" };
  throw invalidArgument(
    "device",
    "a CPU, CUDA or HIP device, or its URI (for another kind, pass its flags)",
    info?.uri ?? device,
  );
}

/** The compiler takes one architecture for all the devices of a kind. */
function statedArchitecture(kind: TargetName, choices: readonly Choice[]): string | undefined {
  const stated = new Set(choices.flatMap((choice) => (choice.kind === kind && choice.architecture) || []));
  if (stated.size <= 1) return [...stated][0];
  throw new RtError(
    "INVALID_ARGUMENT",
    `all ${kind} targets must have one architecture, but got ${[...stated].join(" and ")}`,
  );
}

async function cudaFlag(stated: string | undefined, fallbacks: string[], signal?: AbortSignal): Promise<string> {
  const wanted = stated ?? (await findCudaArchitecture(signal));
  const used = acceptedCudaArchitecture(wanted ?? DEFAULT_CUDA_ARCHITECTURE);
  if (!wanted) fallbacks.push(`no NVIDIA GPU was found, so the module is for ${used} and later`);
  else if (used !== wanted)
    fallbacks.push(`the compiler does not know ${wanted}, so the module is for ${used}, which runs on it`);
  return `--iree-cuda-target=${used}`;
}

function hipFlag(stated: string | undefined): string {
  // A device reports its features too, as in gfx942:sramecc+:xnack-.
  const architecture = (stated ?? findHipArchitecture())?.split(":")[0];
  // Another release of the compiler may know other cards.
  const advice = architecture && !process.env.RT_IREE_COMPILER ? hipAdvice(architecture) : undefined;
  if (advice) throw new RtError("UNIMPLEMENTED", advice);
  if (architecture) return `--iree-rocm-target=${architecture}`;
  throw new RtError(
    "FAILED_PRECONDITION",
    'no AMD GPU was found to compile for; name its architecture in the target, as in "hip:gfx942"',
  );
}

/** Devices of one type need different ordinals: the compiler can crash on two that are alike. */
function withOrdinal(types: readonly string[], index: number): string {
  const peersIn = (some: readonly string[]): number => some.filter((type) => type === types[index]).length;
  return peersIn(types) > 1 ? `${types[index]}[${peersIn(types.slice(0, index))}]` : types[index];
}

function deviceFlags(choices: readonly Choice[]): string[] {
  const types = choices.map(({ kind }) => DEVICE_TYPES[kind]);
  return choices.map(({ name }, index) => {
    // Devices with no names would be alternatives for one device.
    const label = name ?? (choices.length > 1 ? `device_${index}` : undefined);
    return `${DEVICE_FLAG}${label ? `${label}=` : ""}${withOrdinal(types, index)}`;
  });
}

/** The compiler's flags for the targets. `extraFlags` that set the same thing take their place. */
export async function resolveTargets(options: TargetOptions, extraFlags: readonly string[]): Promise<ResolvedTargets> {
  const given = new Set(extraFlags.map(flagName));
  if (options.target === undefined && (given.has("iree-hal-target-device") || given.has("iree-hal-target-backends"))) {
    return { flags: [], cpuOnly: false, fallbacks: [] };
  }
  const { device } = options;
  const givenDevices: readonly DeviceLike[] = Array.isArray(device) ? device : [device ?? []].flat();
  const declared =
    givenDevices.length === 1 && options.target === undefined ? declaredTarget(givenDevices[0]) : undefined;
  if (typeof declared === "object") return { flags: declared, cpuOnly: false, fallbacks: [] };
  const devices = Array.from(givenDevices, parseDevice);
  const choices = options.target === undefined && devices.length > 0 ? devices : parseTargets(options.target ?? "cpu");
  const has = (kind: TargetName): boolean => choices.some((choice) => choice.kind === kind);
  const architecture = (kind: TargetName): string | undefined =>
    statedArchitecture(kind, choices) ?? statedArchitecture(kind, devices);

  const flags = deviceFlags(choices);
  const fallbacks: string[] = [];
  if (has("cpu")) flags.push("--iree-hal-local-target-device-backends=llvm-cpu");
  if (has("cpu") && !given.has("iree-llvmcpu-target-cpu-features"))
    flags.push(`--iree-llvmcpu-target-cpu=${architecture("cpu") ?? "host"}`);
  if (has("vmvx")) flags.push("--iree-hal-local-target-device-backends=vmvx");
  if (has("cuda") && !given.has("iree-cuda-target"))
    flags.push(await cudaFlag(architecture("cuda"), fallbacks, options.signal));
  if (has("hip") && !given.has("iree-rocm-target")) flags.push(hipFlag(architecture("hip")));
  const only = (wanted: TargetName): boolean => choices.every(({ kind }) => kind === wanted);
  const cudaTarget = [...flags, ...extraFlags].findLast((flag) => flagName(flag) === "iree-cuda-target");
  return {
    flags,
    cpuOnly: only("cpu"),
    cudaArchitecture: only("cuda") ? cudaTarget?.split("=")[1] : undefined,
    fallbacks,
  };
}

/** Gives the devices of `flags` the numbered names that a program uses, and repeats the last where it uses more. */
export function nameDevices(flags: readonly string[], wanted: Survey["devices"]): Omit<ResolvedTargets, "cpuOnly"> {
  const own = flags.filter((flag) => flag.startsWith(DEVICE_FLAG));
  const types = own.map((flag) => flag.slice(DEVICE_FLAG.length).replace(/^device_\d+=|\[\d+\]$/g, ""));
  // Names that the user chose stay.
  if (!wanted || own.length === 0 || types.some((type) => type.includes("="))) return { flags, fallbacks: [] };
  while (types.length < wanted.count) types.push(types[types.length - 1]);
  const named = types.map((_, index) => `${DEVICE_FLAG}${wanted.prefix}${index}=${withOrdinal(types, index)}`);
  const more = `the program uses ${wanted.count} devices, so it was compiled for that many; give it as many to run on`;
  return {
    flags: [...named, ...flags.filter((flag) => !own.includes(flag))],
    fallbacks: wanted.count > own.length ? [more] : [],
  };
}
