// Turns the CUDA forms of rt's kernels into PTX with NVRTC, and puts that into a program.
import { readdirSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { CudaSource } from "@rt/graph/internal";
import { cudaFolder } from "@rt/kernels/internal";
import { digestFile } from "./cache/digest.ts";
import { obtainEntry } from "./cache/entry.ts";
import { bridgeAddon } from "./embedded/addon.ts";
import { installWheel } from "./install/wheel.ts";
import { runStep, throwIfAborted, type WorkOptions } from "./progress.ts";

const VERSION = "12.4.127";
const HASHES = {
  x86_64: "a178759ebb095827bd30ef56598ec182b85547f1508941a3d560eb7ea1fbf338",
  aarch64: "0eedf14185e04b76aa05b1fea04133e59f465b6f960c0cbf4e37c3cb6b0ea198",
};
const MACHINE = process.arch === "arm64" ? "aarch64" : "x86_64";
const WHEEL = {
  project: "nvidia-cuda-nvrtc-cu12",
  version: VERSION,
  files: { [`nvidia_cuda_nvrtc_cu12-${VERSION}-py3-none-manylinux2014_${MACHINE}.whl`]: HASHES[MACHINE] },
  advice: "Or compile with kernels: false, which needs no NVRTC and gives a slower module.",
};
const LIBRARIES = ["libnvrtc-builtins.so.12.4", "libnvrtc.so.12"];

/** The oldest card that the kernels run on. The driver builds their PTX for any later one. */
export const MIN_KERNEL_CAPABILITY = 80;
const OPTIONS = [
  `--gpu-architecture=compute_${MIN_KERNEL_CAPABILITY}`,
  "--std=c++17",
  "--device-as-default-execution-space",
];

/** NVRTC states its own release's version, which older drivers refuse. The kernels use nothing newer than this. */
const PTX_VERSION = ".version 7.0";
/** A hint to the optimizer that only later versions have. */
const NEWER_PRAGMA = /^\s*\.pragma "used_bytes_mask .*$/gm;

const PTX_FILE = "kernels.ptx";

let digests: Promise<unknown> | undefined;

/** What PTX depends on, besides its source. */
export function cudaKernelsIdentity(): Promise<unknown> {
  const headers = (): string[] =>
    readdirSync(cudaFolder())
      .sort()
      .map((name) => join(cudaFolder(), name));
  return (digests ??= Promise.all([VERSION, OPTIONS, PTX_VERSION, NEWER_PRAGMA.source, ...headers().map(digestFile)]));
}

/** Models share their kernels, so each has an entry of its own in the cache. */
export async function compileCuda({ name, source }: CudaSource, options: WorkOptions = {}): Promise<Buffer> {
  async function build(folder: string): Promise<void> {
    const wheel = await installWheel(WHEEL, options);
    const libraries = LIBRARIES.map((file) => join(wheel, "nvidia/cuda_nvrtc/lib", file));
    const ptx = await runStep(`Compiling ${name} for CUDA`, options, () =>
      bridgeAddon().compileCuda(libraries, source, [...OPTIONS, `--include-path=${cudaFolder()}`]),
    );
    await writeFile(join(folder, PTX_FILE), ptx.replace(/^\.version .*$/m, PTX_VERSION).replace(NEWER_PRAGMA, ""));
  }
  throwIfAborted(options.signal);
  const entry = await obtainEntry({ inputs: ["ptx", source, await cudaKernelsIdentity()], build }, options);
  return readFile(join(entry.folder, PTX_FILE)).finally(entry.release);
}

/** Completes the file that `writeProgram` wrote, given what that returned. */
export async function addCudaKernels(
  mlirPath: string,
  sources: readonly CudaSource[],
  options: WorkOptions,
): Promise<void> {
  if (sources.length === 0) return;
  const definitions: string[] = [];
  for (const source of sources) {
    const ptx = await compileCuda(source, options);
    definitions.push(`#ptx_${source.name} = dense<"0x${ptx.toString("hex")}"> : vector<${ptx.length}xi8>`);
  }
  await writeFile(mlirPath, [...definitions, await readFile(mlirPath, "utf8")].join("\n"));
}
