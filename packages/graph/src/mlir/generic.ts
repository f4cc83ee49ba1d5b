// Nests of loops over tensors, as `linalg.generic`.
import type { DType, Scalar } from "../dtype.ts";
import { Value } from "../graph.ts";
import type { Size } from "../sizes/formula.ts";
import { type Tensor, typeOf } from "./code.ts";
import type { FunctionWriter } from "./tensors.ts";
import { elementType } from "./text.ts";

/** Where an axis is read: at a loop's index, or at a sum of multiples of several. */
export type Access = number | readonly (readonly [loop: number, factor: number])[];

export interface Input {
  /** A tensor has no axis of size 1, and `axes` has none for it either. */
  readonly source: Value | Tensor;
  readonly axes: readonly Access[];
}

export interface LoopNest {
  readonly loops: readonly Size[];
  readonly inputs: readonly Input[];
  readonly dtype: DType;
  /** The loop of each axis of the result. The others are reductions, which start from `initial`. */
  readonly resultAxes: readonly number[];
  readonly initial?: Scalar;
  /** Gets the inputs' elements, and then the result's so far. */
  body(elements: string[], index: (loop: number) => string): string;
}

export function writeLoopNest(
  code: FunctionWriter,
  { loops, inputs, dtype, resultAxes, initial, body }: LoopNest,
): Tensor {
  const kept = [...loops.keys()].filter((loop) => loops[loop] !== 1);
  const sizes = resultAxes.map((loop) => loops[loop]).filter((each) => each !== 1);
  const start =
    initial === undefined ? code.empty(dtype, sizes) : code.filled(dtype, sizes, code.constant(dtype, initial));
  if (loops.includes(0)) return start;

  function mapOf(axes: readonly Access[]): string {
    const sums = axes.map((access) => {
      const terms = (typeof access === "number" ? [[access, 1]] : access).filter(([loop]) => kept.includes(loop));
      return (
        terms.map(([loop, factor]) => `d${kept.indexOf(loop)}${factor === 1 ? "" : ` * ${factor}`}`).join(" + ") || "0"
      );
    });
    return `affine_map<(${kept.map((_, index) => `d${index}`).join(", ")}) -> (${sums.join(", ")})>`;
  }
  const read: { tensor: Tensor; map: string; element: string }[] = [];
  const elements = inputs.map(({ source, axes }) => {
    const isValue = source instanceof Value;
    // A reduction's loops get their sizes from its inputs.
    const scalar = isValue && initial === undefined ? code.hostScalar(source) : undefined;
    if (scalar) return scalar;
    const shape = isValue ? source.shape : source.sizes;
    const element = code.name();
    read.push({
      tensor: isValue ? code.tensor(source) : source,
      map: mapOf(axes.filter((_, axis) => shape[axis] !== 1)),
      element,
    });
    return element;
  });

  const [name, sofar] = [code.name(), code.name()];
  const maps = [...read.map(({ map }) => map), mapOf(resultAxes.filter((loop) => kept.includes(loop)))];
  const kinds = kept.map((loop) => (resultAxes.includes(loop) ? '"parallel"' : '"reduction"'));
  const tensors = read.map(({ tensor }) => tensor);
  const ins =
    read.length > 0 ? ` ins(${tensors.map((each) => each.name).join(", ")} : ${tensors.map(typeOf).join(", ")})` : "";
  code.line(
    `${name} = linalg.generic {indexing_maps = [${maps.join(", ")}], iterator_types = [${kinds.join(", ")}]}${ins} outs(${start.name} : ${typeOf(start)}) {`,
  );
  const parameters = [...read.map(({ tensor, element }) => [element, tensor.dtype] as const), [sofar, dtype] as const];
  code.line(`^bb0(${parameters.map(([element, type]) => `${element}: ${elementType(type)}`).join(", ")}):`);
  code.region(() => {
    const index = (loop: number): string =>
      kept.includes(loop) ? code.once(`linalg.index ${kept.indexOf(loop)} : index`) : code.size(0);
    code.statement(`linalg.yield ${body([...elements, sofar], index)} : ${elementType(dtype)}`);
  });
  code.statement(`} -> ${typeOf(start)}`);
  if (initial === undefined && tensors.some((each) => code.views.has(each.name))) code.views.add(name);
  return { ...start, name };
}
