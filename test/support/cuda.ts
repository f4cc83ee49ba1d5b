// rt's CUDA kernels as executables, with no module around them.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type CommandBuffer, type Device, type Executable, Fence } from "@rt/hal";
import { type CudaProgram, cudaSource } from "@rt/kernels/internal";
import { writeContainer } from "./gpu-container.mjs";

/** Plans launches for sizes that are known. */
export const NUMBERS = {
  add: (a: number, b: number): number => a + b,
  product: (factors: readonly number[]): number => factors.reduce((a, b) => a * b, 1),
  ceilDiv: (a: number, b: number): number => Math.ceil(a / b),
  atMost: (a: number, b: number): number => Number(a <= b),
  and: Math.min,
};

export function executeSync(device: Device, commands: CommandBuffer): void {
  using signal = Fence.create();
  device.execute(commands, { signal });
  signal.waitSync();
}

const pathOf = (folder: string, { name }: CudaProgram): string => join(folder, "forms", `${name}.ptx`);

const PTXAS_HASHES: Readonly<Record<string, string>> = {
  x86_64: "e4c9a35435c3b0e36c6397c5696334c9ea6650e524736cbd1c5d345ea099bb04",
  aarch64: "00ba32f3d7928548455baa877e748a4676ba0731cfc73d4213336fc67bdc87e9",
};

/** NVIDIA's assembler, which a first use downloads. */
export async function ptxasPath(): Promise<string> {
  const { installWheel } = await import("@rt/compiler-bridge/internal");
  const [version, machine] = ["12.4.131", process.arch === "arm64" ? "aarch64" : "x86_64"];
  const files = { [`nvidia_cuda_nvcc_cu12-${version}-py3-none-manylinux2014_${machine}.whl`]: PTXAS_HASHES[machine] };
  return join(await installWheel({ project: "nvidia-cuda-nvcc-cu12", version, files }), "nvidia/cuda_nvcc/bin/ptxas");
}

/** Gives the path of its PTX. */
export async function saveProgram(folder: string, program: CudaProgram): Promise<string> {
  const { compileCuda } = await import("@rt/compiler-bridge/internal");
  mkdirSync(join(folder, "forms"), { recursive: true });
  writeFileSync(pathOf(folder, program), await compileCuda({ name: program.name, source: cudaSource(program) }));
  return pathOf(folder, program);
}

export function loadProgram(device: Device, folder: string, program: CudaProgram): Executable {
  const { tensors, scalars } = program.kernel;
  const kernels = program.forms.map(({ name, threads, sharedBytes }) => {
    return { name, block: [threads, 1, 1], sharedBytes, constants: scalars.length, bindings: tensors.length };
  });
  return device.loadExecutable(
    "cuda-nvptx-fb",
    writeContainer("CDA1", [readFileSync(pathOf(folder, program))], kernels),
  );
}
