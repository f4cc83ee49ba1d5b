import { RtError } from "@rt/hal/driver";
import { checkElf, isElf } from "@rt/gpu-core";

/** The target that a code object's metadata names, as in amdgcn-amd-amdhsa--gfx942:xnack-. */
function targetOf(image: Buffer): string | undefined {
  const at = image.indexOf("-amd-amdhsa-");
  return at < 0 ? undefined : /-(gfx[\da-z-]+)/.exec(image.toString("latin1", at, at + 64))?.[1];
}

export function checkCodeObject(image: Buffer, format: string, architecture: string): void {
  // The library compiles SPIR-V for whatever device it has.
  if (format === "rocm-spirv-fb") return;
  if (!isElf(image)) throw new RtError("INVALID_ARGUMENT", "a HIP executable is malformed: its image is no ELF file");
  checkElf(image);
  const target = targetOf(image);
  // Only the library knows which devices a generic target covers.
  if (target === undefined || target === architecture || target.endsWith("-generic")) return;
  throw new RtError(
    "INCOMPATIBLE",
    `the module's kernels were compiled for ${target}, but the device is a ${architecture}; ` +
      `compile with --iree-rocm-target=${architecture}`,
  );
}
