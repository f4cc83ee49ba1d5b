// A kernel has several forms in CUDA, each for sizes of some kind. A module holds the PTX of those that it may launch.
import type { Kernel } from "../description.ts";

/** To which a product may round its operands. */
export type Precision = "f32" | "tf32" | "f16" | "bf16";

/** A kernel's operands. Its entry takes a pointer for each tensor, and then each scalar in 32 bits. */
export type Signature = Pick<Kernel, "symbol" | "scalars" | "floats"> & {
  readonly tensors: readonly { readonly name: string; readonly type: string }[];
};

export interface CudaForm {
  /** Of its entry. */
  readonly name: string;
  readonly threads: number;
  /** How many blocks must fit in a multiprocessor's registers. */
  readonly leastBlocks: number;
  readonly sharedBytes: number;
  /** A file of ../../cuda, and the function in it that takes the operands as one struct. */
  readonly header: string;
  readonly call: string;
}

/** The caller's sizes are numbers, or formulas that a module works out in each call. A truth is 0 or 1. */
export interface Arithmetic<Size> {
  add(a: Size | number, b: Size | number): Size | number;
  product(factors: readonly (Size | number)[]): Size | number;
  ceilDiv(a: Size | number, b: Size | number): Size | number;
  atMost(a: Size | number, b: Size | number): Size | number;
  and(a: Size | number, b: Size | number): Size | number;
}

export interface Launch<Size> {
  readonly form: CudaForm;
  /** Whether the form is fast for these sizes. It is right for any. */
  readonly suits: Size | number;
  readonly blocks: Size | number;
}

export interface CudaPlan<Size> {
  /** The first that suits is taken, and the last always does. */
  readonly launches: readonly Launch<Size>[];
  /** What the kernel counts in an int, besides its scalars. Each must be below 2^31. */
  readonly counts?: readonly (Size | number)[];
}

export type Planner = <Size>(
  scalars: Readonly<Record<string, Size | number>>,
  math: Arithmetic<Size>,
  precision: Precision,
) => CudaPlan<Size>;

/** One piece of PTX. */
export interface CudaProgram {
  readonly name: string;
  readonly kernel: Signature;
  readonly forms: readonly CudaForm[];
}

export function formOf(name: string, header: string, call: string, threads: number, sharedBytes: number = 0): CudaForm {
  return { name, header, call, threads, sharedBytes, leastBlocks: 1 };
}

export const C_TYPES: Readonly<Record<string, string>> = {
  f32: "float",
  f16: "F16",
  bf16: "Bf16",
  i8: "signed char",
  i16: "short",
  i32: "int",
  i64: "long long",
};
const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** Its headers are in the folder that `cudaFolder` gives. */
export function cudaSource({ name, kernel: { tensors, scalars, floats }, forms }: CudaProgram): string {
  const types = [
    ...tensors.map(({ type }, index) => `${index < tensors.length - 1 ? "const " : ""}${C_TYPES[type]}*`),
    ...scalars.map((scalar) => (floats.includes(scalar) ? "float" : "int")),
  ];
  const names = [...tensors.map((tensor) => tensor.name), ...scalars].map(snakeCase);
  const fields = names.map((field, index) => `${types[index]} ${field}`);
  const entries = forms.map(
    (form) => `RT_KERNEL(${form.threads}, ${form.leastBlocks}) ${form.name}(${fields.join(", ")}) {
  ${form.call}(${name}_arguments{${names.join(", ")}});
}`,
  );
  const includes = new Set(forms.map(({ header }) => `#include "${header}"`));
  return [...includes, `struct ${name}_arguments { ${fields.join("; ")}; };`, ...entries, ""].join("\n");
}
