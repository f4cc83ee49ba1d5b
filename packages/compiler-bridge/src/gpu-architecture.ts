import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runProgram } from "./process.ts";

const AMD_NODES = "/sys/class/kfd/kfd/topology/nodes";

/** The compute capabilities that compiler 3.14 accepts. */
const KNOWN_CAPABILITIES = new Set([60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 120, 121]);

/** It runs on every NVIDIA GPU since the A100. */
export const DEFAULT_CUDA_ARCHITECTURE = "sm_80";

/** A module holds PTX, which the driver builds for any later GPU. So an older architecture stands in for a refused one. */
export function acceptedCudaArchitecture(architecture: string): string {
  const capability = Number(/^sm_(\d+)[af]?$/.exec(architecture)?.[1]);
  return capability > 80 && !KNOWN_CAPABILITIES.has(capability) ? DEFAULT_CUDA_ARCHITECTURE : architecture;
}

export async function findCudaArchitecture(signal?: AbortSignal): Promise<string | undefined> {
  const query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"];
  const answer = await runProgram(query, signal).catch(() => undefined);
  const [, major, minor] = /^(\d+)\.(\d)\s*$/m.exec(answer?.output ?? "") ?? [];
  return major && `sm_${major}${minor}`;
}

/** The kernel lists processors too, with version 0. A GPU's 90010 stands for 9.0.10, which is gfx90a. */
export function findHipArchitecture(nodes: string = AMD_NODES): string | undefined {
  const read = <T>(attempt: () => T, fallback: T): T => {
    try {
      return attempt();
    } catch {
      return fallback;
    }
  };
  for (const node of read(() => readdirSync(nodes), []).sort((a, b) => Number(a) - Number(b))) {
    const properties = read(() => readFileSync(join(nodes, node, "properties"), "utf8"), "");
    const version = Number(/^gfx_target_version (\d+)$/m.exec(properties)?.[1]);
    const digit = (scale: number): string => (Math.floor(version / scale) % 100).toString(16);
    if (version > 0) return `gfx${Math.floor(version / 10000)}${digit(100)}${digit(1)}`;
  }
  return undefined;
}
