import { RtError } from "@rt/hal/driver";
import { checkElf, isElf } from "@rt/gpu-core";

/** 90 for sm_90. */
export function capabilityOf(architecture: string): number {
  return parseInt(architecture.slice("sm_".length));
}

/** An image is PTX, or a cubin where the compiler was told to run ptxas. */
export function checkPtxOrCubin(image: Buffer, _format: string, architecture: string): void {
  if (isElf(image)) return checkElf(image);
  const at = image.indexOf(".target");
  const target = at < 0 ? undefined : /sm_\d+/.exec(image.toString("latin1", at, at + 64))?.[0];
  if (!target) throw new RtError("INVALID_ARGUMENT", "a CUDA executable is malformed: its image is no PTX or cubin");
  // The library compiles PTX for any later device.
  if (capabilityOf(target) <= capabilityOf(architecture)) return;
  throw new RtError(
    "INCOMPATIBLE",
    `the module's kernels were compiled for ${target}, but the device is an older ${architecture}; ` +
      `compile with --iree-cuda-target=${architecture} or lower`,
  );
}
