import { join } from "node:path";
import { gpuDriver } from "@rt/gpu-core";
import type { Driver } from "@rt/hal/driver";
import { checkCodeObject } from "./image.ts";

/** A library that loads later would get the first one's dependencies, so that of ROCM_PATH must be tried first. */
const PLACES = {
  chosenFolder: (): string | undefined => (process.env.ROCM_PATH ? join(process.env.ROCM_PATH, "lib") : undefined),
  folders: (): string[] => ["/opt/rocm/lib"],
};

/** AMD GPUs, as `hip://0` or `hip://GPU-<uuid>`. */
export const hip: Driver = gpuDriver({
  name: "hip",
  summary: "AMD GPUs",
  packageFolder: join(import.meta.dirname, ".."),
  library: {
    title: "AMD's HIP library",
    names: ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"],
    ...PLACES,
    source: "ROCm",
  },
  collectivesLibrary: {
    title: "AMD's collectives library",
    names: ["librccl.so.1", "librccl.so"],
    ...PLACES,
    source: "RCCL",
  },
  // ROCm's graphs have faults that can skip or reorder kernels in silence.
  prefersGraphs: false,
  executableFormats: ["rocm-hsaco-fb", "rocm-spirv-fb"],
  identifier: "HIP1",
  checkImage: checkCodeObject,
});
