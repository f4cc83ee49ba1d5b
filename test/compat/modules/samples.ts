// The modules that are kept in this folder, so that tests need no old compiler.
import { join } from "node:path";

export interface Sample {
  readonly release: string;
  readonly kind: string;
  readonly source: string;
  readonly flags: readonly string[];
  readonly path: string;
}

const LOCAL = "--iree-hal-target-device=local";
const GENERIC_CPU = [
  LOCAL,
  "--iree-hal-local-target-device-backends=llvm-cpu",
  "--iree-llvmcpu-target-cpu=generic",
  "--iree-llvmcpu-target-triple=x86_64-unknown-linux-gnu",
  "--iree-llvmcpu-debug-symbols=false",
];

const FLAGS = {
  cpu: GENERIC_CPU,
  direct: [...GENERIC_CPU, "--iree-hal-indirect-command-buffers=false", "--iree-hal-memoization=false"],
  vmvx: [LOCAL, "--iree-hal-local-target-device-backends=vmvx"],
  "inline-dynamic": [...GENERIC_CPU, "--iree-execution-model=inline-dynamic"],
};

function build(release: string, kind: keyof typeof FLAGS, source: string = "sample.mlir"): Sample {
  return { release, kind, source, flags: FLAGS[kind], path: join(import.meta.dirname, `${release}-${kind}.vmfb`) };
}

export const SAMPLES: readonly Sample[] = [
  build("3.1", "cpu"),
  build("3.1", "direct"),
  build("3.1", "vmvx"),
  build("3.9", "cpu"),
  build("3.10", "cpu"),
  build("3.10", "vmvx"),
  build("3.11", "cpu"),
  build("3.14", "cpu"),
];

/** It has the older form of `hal_loader`'s dispatch. */
export const OLD_INLINE_PRODUCT: Sample = build("3.1", "inline-dynamic", "product.mlir");
