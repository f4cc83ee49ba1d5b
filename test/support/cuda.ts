// rt's CUDA kernels as executables, with no module around them.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type CommandBuffer, type Device, type Executable, Fence } from "@rt/hal";
import { type CudaProgram, cudaSource } from "@rt/kernels/internal";
import { writeContainer } from "./gpu-container.mjs";

/** Plans launches for sizes that are known. */
export const NUMBERS = {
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

export async function saveProgram(folder: string, program: CudaProgram): Promise<void> {
  const { compileCuda } = await import("@rt/compiler-bridge/internal");
  mkdirSync(join(folder, "forms"), { recursive: true });
  writeFileSync(pathOf(folder, program), await compileCuda({ name: program.name, source: cudaSource(program) }));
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
