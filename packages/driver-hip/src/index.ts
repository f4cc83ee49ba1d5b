import { join } from "node:path";
import { gpuDriver } from "@rt/gpu-core";
import type { Driver } from "@rt/hal/driver";
import { checkCodeObject } from "./image.ts";

function rocmFolders(): string[] {
  return [process.env.ROCM_PATH, "/opt/rocm"].flatMap((root) => (root ? join(root, "lib") : []));
}

/** AMD GPUs, as `hip://0` or `hip://GPU-<uuid>`. */
export const hip: Driver = gpuDriver({
  name: "hip",
  summary: "AMD GPUs",
  packageFolder: join(import.meta.dirname, ".."),
  library: {
    title: "AMD's HIP library",
    names: ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"],
    folders: rocmFolders,
    source: "ROCm",
  },
  collectivesLibrary: {
    title: "AMD's collectives library",
    names: ["librccl.so.1", "librccl.so"],
    folders: rocmFolders,
    source: "RCCL",
  },
  executableFormats: ["rocm-hsaco-fb", "rocm-spirv-fb"],
  identifier: "HIP1",
  checkImage: checkCodeObject,
});
