import { createRequire } from "node:module";
import { type ExecutableSource, type External, RtError, type Slot } from "@rt/hal/driver";
import { addon } from "./native.ts";

/** As the compiler names it. */
export const ARCHITECTURE: string = process.arch === "arm64" ? "arm_64" : "x86_64";

interface ExecutableFormat {
  /** A module may add a suffix, to tell its variants apart. */
  readonly prefix: string;
  /** Puts an `rt::cpu::Executable` in `slot`. */
  load(device: Slot, source: ExecutableSource, slot: Slot): void;
}

let ownKernels: External | undefined;

/** Loaded late, so that modules that import none of them start without them. */
function loadOwnKernels(): External {
  const kernels = createRequire(import.meta.filename)("@rt/kernels/internal") as typeof import("@rt/kernels/internal");
  return (ownKernels = kernels.loadCpuKernels());
}

function nativeFormat(kind: "embedded" | "system"): ExecutableFormat {
  return {
    prefix: `${kind}-elf-${ARCHITECTURE}`,
    load(device, { data, constants }, slot) {
      const loadWith = (table: External | undefined): boolean =>
        addon().loadKernels(slot.id, device.id, data.bytes, constants, kind === "system", table);
      try {
        if (!loadWith(ownKernels) && !loadWith(loadOwnKernels())) {
          throw new RtError("INCOMPATIBLE", "@rt/driver-cpu cannot use the installed @rt/kernels; update both");
        }
      } finally {
        // A file that was cut short reads as zeros, and is the better explanation.
        data.native?.owner.checkIntact();
      }
    },
  };
}

const vmvxFormat: ExecutableFormat = {
  prefix: "vmvx-bytecode-fb",
  load(device, source, slot) {
    // An entry of its own, so that other modules start without it.
    const { loadVmvx } = createRequire(import.meta.filename)("../dist/vmvx.cjs") as typeof import("./vmvx/load.ts");
    loadVmvx(device, source, slot);
  },
};

const FORMATS: readonly ExecutableFormat[] = [nativeFormat("embedded"), nativeFormat("system"), vmvxFormat];

export const FORMAT_NAMES: readonly string[] = FORMATS.map(({ prefix }) => prefix);

export function findFormat(name: string): ExecutableFormat | undefined {
  return FORMATS.find(({ prefix }) => name.startsWith(prefix));
}

export function loadExecutable(device: Slot, source: ExecutableSource, slot: Slot): void {
  const format = findFormat(source.format);
  if (!format) {
    throw new RtError(
      "INCOMPATIBLE",
      `the executable has the format ${source.format}, but a CPU device here takes ${FORMAT_NAMES.join(", ")}; ` +
        "compile the module for this machine, or open the device that it was compiled for",
    );
  }
  format.load(device, source, slot);
}
