/** A tensor's element type in MLIR, which is also the unit of its offset. */
export type ElementType = "f32" | "f16" | "bf16" | "i8" | "i16" | "i32" | "i64";

/**
 * How a module calls a kernel. Users keep their modules, so a symbol's operands and meaning never change.
 *
 * Each workgroup of a grid with one dimension calls `int symbol(void* parameters, void* context, void*)`. `parameters`
 * has a pointer and an element offset for each tensor, then each scalar, then the workgroup's index and the number of
 * workgroups, all in 64 bits. Any number of workgroups from 1 up does the whole job.
 *
 * Tensors are row-major and dense unless they have strides. Strides and offsets count elements, and any size may be 0.
 * An optional tensor that is absent is passed as any other tensor. The result shares no memory with an operand.
 */
export interface Kernel<Tensor extends string = string, Scalar extends string = string> {
  readonly symbol: string;
  /** The last is the result. */
  readonly tensors: readonly { readonly name: Tensor; readonly type: ElementType }[];
  /** Only the low 32 bits of each count. They are a signed integer, a flag that is 0 or 1, or the bits of an f32. */
  readonly scalars: readonly Scalar[];
  /** Those of `scalars` that are the bits of an f32. */
  readonly floats: readonly Scalar[];
  /** A module asks for `clamp(ceil(work / workPerGroup), 1, maxGroups)` workgroups. Each kernel says what its work is. */
  readonly workPerGroup: number;
  readonly maxGroups: number;
}

export type TensorName<K extends Kernel> = K["tensors"][number]["name"];
export type ScalarName<K extends Kernel> = K["scalars"][number];

const FLOATS: readonly string[] = ["alpha", "beta", "scale", "epsilon", "sumScale", "residualScale", "yScale"];

export function describeKernel<const Tensor extends string, const Scalar extends string>(
  symbol: string,
  tensors: Record<Tensor, ElementType>,
  scalars: readonly Scalar[],
  workPerGroup: number,
): Kernel<Tensor, Scalar> {
  return {
    symbol,
    tensors: Object.entries<ElementType>(tensors).map(([name, type]) => ({ name: name as Tensor, type })),
    scalars,
    floats: scalars.filter((name) => FLOATS.includes(name)),
    workPerGroup,
    // Most counts of threads divide it.
    maxGroups: 96,
  };
}

/** The value of a scalar that is an f32. */
export function floatBits(value: number): number {
  return new Int32Array(Float32Array.of(value).buffer)[0];
}

/** The scalars of an operand that is a view: its first element, and the distance between two along each axis. */
export type View<Tensor extends string, Axis extends string> = `${Tensor}Offset` | `${Tensor}${Axis}Stride`;

export function view<Tensor extends string, Axis extends string>(
  tensor: Tensor,
  ...axes: Axis[]
): View<Tensor, Axis>[] {
  return [`${tensor}Offset`, ...axes.map((axis) => `${tensor}${axis}Stride` as const)];
}
