import { runProgram } from "./process.ts";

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
