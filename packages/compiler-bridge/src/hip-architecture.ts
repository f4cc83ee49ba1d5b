// Which AMD GPU to compile for, found as ROCm finds it but without its libraries.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { invalidArgument } from "@rt/base/internal";

const AMD_NODES = "/sys/class/kfd/kfd/topology/nodes";

/** Those that compiler 3.14 accepts. */
const KNOWN = ["908", "90a", "942", "950", "1100", "1101", "1103", "1150", "1151", "1200", "1201", "1250"].map(
  (each) => `gfx${each}`,
);

interface Gpu {
  readonly node: string;
  readonly uuid: string;
  /** Major, minor and stepping. */
  readonly version: readonly number[];
}

/** The kernel lists processors too, with version 0. A GPU's 90010 stands for 9.0.10, which is gfx90a. */
function listGpus(nodes: string): Gpu[] {
  const names = existsSync(nodes) ? readdirSync(nodes).sort((a, b) => Number(a) - Number(b)) : [];
  return names.flatMap((node) => {
    let properties: string;
    try {
      properties = readFileSync(join(nodes, node, "properties"), "utf8");
    } catch {
      // A container may not read those of a GPU that it was not given.
      return [];
    }
    const field = (name: string): string => new RegExp(`^${name} (\\d+)$`, "m").exec(properties)?.[1] ?? "0";
    const number = Number(field("gfx_target_version"));
    const uuid = `gpu-${BigInt(field("unique_id")).toString(16).padStart(16, "0")}`;
    return number > 0 ? { node, uuid, version: [10000, 100, 1].map((scale) => Math.floor(number / scale) % 100) } : [];
  });
}

/** A list has indices, or the starts of UUIDs. It ends at the first entry that names no GPU. */
function visible(gpus: readonly Gpu[], list: string | undefined): readonly Gpu[] {
  if (list === undefined) return gpus;
  const named = list.split(",").map((entry) => {
    const name = entry.trim().toLowerCase();
    return /^\d+$/.test(name)
      ? gpus[Number(name)]
      : gpus.find(({ uuid }) => /^gpu-./.test(name) && uuid.startsWith(name));
  });
  return named.slice(0, [...named, undefined].indexOf(undefined)) as Gpu[];
}

/** That of `hip://0`. */
export function findHipArchitecture(nodes: string = AMD_NODES): string | undefined {
  const { env } = process;
  // HIP chooses among those that the runtime below it shows, and takes an empty list for none given.
  const chosen = env.HIP_VISIBLE_DEVICES || env.CUDA_VISIBLE_DEVICES || undefined;
  const [gpu] = visible(visible(listGpus(nodes), env.ROCR_VISIBLE_DEVICES), chosen);
  const variable = [`HSA_OVERRIDE_GFX_VERSION_${gpu?.node}`, "HSA_OVERRIDE_GFX_VERSION"].find((name) => env[name]);
  const override = variable && (env[variable] as string);
  if (override && !/^\d+\.\d+\.\d+$/.test(override))
    throw invalidArgument(variable, "three numbers, as in 11.0.0", override);
  const version = override ? override.split(".").map(Number) : gpu?.version;
  return version && `gfx${version[0]}${version[1].toString(16)}${version[2].toString(16)}`;
}

/** What to do about an architecture that the compiler refuses. Undefined for the others. */
export function hipAdvice(architecture: string): string | undefined {
  if (!architecture.startsWith("gfx") || KNOWN.includes(architecture)) return undefined;
  const [, minor] = /^gfx11([05]).$/.exec(architecture) ?? [];
  const advice = minor
    ? `This card is close to a gfx11${minor}0: set HSA_OVERRIDE_GFX_VERSION=11.${minor}.0, to compile and to run.`
    : 'None is close to this card, so use the target "cpu", or set RT_IREE_COMPILER to a release that knows it.';
  return `IREE's compiler makes no code for ${architecture}, only for ${KNOWN.join(", ")}. ${advice}`;
}
