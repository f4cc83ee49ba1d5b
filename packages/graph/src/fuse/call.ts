import { floatBits, type Kernel, type ScalarName, type TensorName } from "@rt/kernels/internal";
import { check } from "../build/checks.ts";
import { emit } from "../build/emit.ts";
import type { DType, Elements } from "../dtype.ts";
import type { Value } from "../graph.ts";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";

export interface KernelCall<K extends Kernel> {
  /** The first must be there. */
  readonly tensors: Record<Exclude<TensorName<K>, "y">, Value | undefined>;
  readonly scalars: Record<ScalarName<K>, Size | boolean>;
  /** Of the result. The default is f32. */
  readonly dtype?: DType;
  readonly shape: readonly Size[];
  /** For a kernel that changes only a part of its result: what that starts as. */
  readonly into?: Value;
  /** As the kernel counts it. */
  readonly work: readonly Size[];
}

export function callKernel<K extends Kernel>(kernel: K, call: KernelCall<K>): Value {
  const given = kernel.tensors
    .slice(0, -1)
    .map(({ name }) => (call.tensors as Record<string, Value | undefined>)[name]);
  const first = given[0] as Value;
  const { graph } = first;
  const scalars = kernel.scalars.map((name) => {
    const value = call.scalars[name as ScalarName<K>];
    if (kernel.floats.includes(name)) return floatBits(value as number);
    const scalar = graph.resolve(typeof value === "boolean" ? Number(value) : value);
    const problem = "a size or a stride is 2^31 or more, which rt's kernels do not take; compile with kernels: false";
    check(graph, size.less(scalar, 2 ** 31), problem, "OUT_OF_RANGE");
    return scalar;
  });
  const operation = { kind: "kernel", kernel, scalars, work: size.product(call.work) } as const;
  return emit(graph, operation, [...given.map((tensor) => tensor ?? first), ...(call.into ? [call.into] : [])], {
    dtype: call.dtype ?? "f32",
    shape: call.shape,
  });
}

/** The scalars of an operand that is a view, as in `xOffset` and `xRowStride`. */
export function viewScalars<Tensor extends string, Axis extends string>(
  tensor: Tensor,
  offset: Size,
  strides: Record<Axis, Size | undefined>,
): Record<`${Tensor}Offset` | `${Tensor}${Axis}Stride`, Size> {
  const entries = Object.entries(strides).map(([axis, stride]) => [`${tensor}${axis}Stride`, stride]);
  return Object.fromEntries([[`${tensor}Offset`, offset], ...entries]) as ReturnType<typeof viewScalars<Tensor, Axis>>;
}

/** Weights in a kernel's layout. Two nodes that share weights and name one `layout` share these too. */
export function packed(weights: Value, layout: string, dtype: DType, length: number, load: () => Elements): Value {
  return emit(weights.graph, { kind: "constant", key: `${layout} of #${weights.node.id}`, load }, [], {
    dtype,
    shape: [length],
  });
}
