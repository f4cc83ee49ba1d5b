// Reductions have a kernel on a GPU alone. There, the compiler's are serial for dynamic sizes, or do not compile.
import { describeKernel, type Kernel } from "../description.ts";
import { ELEMENTS_PER_GROUP } from "../rows.ts";
import { C_TYPES, formOf, type Planner } from "./form.ts";

/** The values of the scalar `combiner`. NaN wins an extreme. */
export const Combiner = { add: 0, mul: 1, max: 2, min: 3 } as const;

export type ReducedType = "f32" | "i32" | "i64";
type ReduceKernel = Kernel<"x" | "y", "outer" | "length" | "inner" | "combiner">;

const describe = (type: ReducedType): ReduceKernel =>
  describeKernel(
    `rt_reduce_${type}_v1`,
    { x: type, y: type },
    ["outer", "length", "inner", "combiner"],
    ELEMENTS_PER_GROUP,
  );

/** `y[outer, inner]` combines the middle axis of `x[outer, length, inner]`. */
export const reduce: Readonly<Record<ReducedType, ReduceKernel>> = {
  f32: describe("f32"),
  i32: describe("i32"),
  i64: describe("i64"),
};

export const planReduce =
  (type: ReducedType): Planner =>
  ({ outer, length, inner }, math) => {
    const results = math.product([outer, inner]);
    const choices = [
      { threads: 512, across: 16, slices: 32, suits: math.atMost(8, inner) },
      { threads: 128, across: 1, slices: 32, suits: math.atMost(length, 2048) },
      { threads: 1024, across: 1, slices: 1024, suits: 1 },
    ];
    const launches = choices.map(({ threads, across, slices, suits }) => {
      const call = `Reduce<${threads}, ${across}, ${slices}, ${C_TYPES[type]}>`;
      const form = formOf(`reduce_${type}_${across}_by_${slices}`, "reduce.cuh", call, threads, 8 * threads);
      return { form, suits, blocks: math.ceilDiv(results, threads / slices) };
    });
    return { launches };
  };
