import { join } from "node:path";
import { gpuDriver } from "@rt/gpu-core";
import type { Driver } from "@rt/hal/driver";
import { capabilityOf, checkPtxOrCubin } from "./image.ts";

function query(category: string, key: string, architecture: string): number | undefined {
  if (category !== "cuda.device") return undefined;
  if (key === "compute_capability_major") return Math.floor(capabilityOf(architecture) / 10);
  return key === "compute_capability_minor" ? capabilityOf(architecture) % 10 : undefined;
}

/** NVIDIA GPUs, as `cuda://0` or `cuda://GPU-<uuid>`. */
export const cuda: Driver = gpuDriver({
  name: "cuda",
  summary: "NVIDIA GPUs",
  packageFolder: join(import.meta.dirname, ".."),
  library: {
    title: "NVIDIA's CUDA library",
    names: ["libcuda.so.1", "libcuda.so"],
    // Where containers and WSL mount it.
    folders: () => ["/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"],
    source: "NVIDIA's driver, of release 510 or later",
  },
  collectivesLibrary: {
    title: "NVIDIA's collectives library",
    names: ["libnccl.so.2", "libnccl.so"],
    folders: () => [],
    source: "NCCL",
  },
  prefersGraphs: true,
  executableFormats: ["cuda-nvptx-fb"],
  identifier: "CDA1",
  checkImage: checkPtxOrCubin,
  query,
});
