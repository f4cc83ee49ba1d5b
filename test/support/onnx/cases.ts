// Many small cases in one model, so that they compile once. Each is a test of its own against onnxruntime-node.
import { beforeAll, describe, expect, test } from "vitest";
import { type GraphBuilder, model } from "./builder.ts";
import { type Data, type DType, Random } from "./data.ts";
import { differenceOf, openInPeer, openInRt, type Tensors } from "./run.ts";

/** The sizes of the dynamic dimensions in each call. */
const CALLS = [
  { n: 3, t: 5, long: 300 },
  { n: 1, t: 2, long: 1100 },
] as const;

export type Sizes = (typeof CALLS)[number];
type Shape = readonly (number | keyof Sizes)[];

/** Declares an input with random elements. A function in place of `low` gives the elements itself. */
export type NewInput = (
  shape: Shape,
  dtype?: DType,
  low?: number | ((sizes: Sizes, random: Random) => Data),
  high?: number,
) => string;

/** Adds nodes, and gives the values to compare. */
export type Case = (graph: GraphBuilder, input: NewInput) => string | readonly string[];

export interface CaseOptions {
  readonly opset?: number;
  /** For floats, in place of the usual one of their type. */
  readonly tolerance?: number;
  readonly kernels?: boolean;
}

function build(
  cases: Readonly<Record<string, Case>>,
  opset: number | undefined,
): { bytes: Uint8Array; calls: Tensors[] } {
  const calls = CALLS.map((): Record<string, Data> => ({}));
  const addCases = (graph: GraphBuilder): void => {
    for (const [name, add] of Object.entries(cases)) {
      const random = new Random(name.length);
      const input: NewInput = (shape, dtype = "f32", low, high) => {
        const own = `input${Object.keys(calls[0]).length}`;
        CALLS.forEach((sizes, index) => {
          const fixed = shape.map((size) => (typeof size === "number" ? size : sizes[size]));
          calls[index][own] = typeof low === "function" ? low(sizes, random) : random.tensor(dtype, fixed, low, high);
        });
        return graph.input(own, dtype, shape);
      };
      for (const [index, value] of [add(graph, input)].flat().entries()) {
        graph.output(graph.node("Identity", [value], [`${name.replace(/\W/g, "_")}__${index}`])[0]);
      }
    }
  };
  return { bytes: model(addCases, { opset }), calls };
}

/** `RT_TEST_CASES=pattern` leaves the other cases out of the model, to find one that does not compile. */
export function describeCases(
  title: string,
  all: Readonly<Record<string, Case>>,
  { opset, tolerance, kernels }: CaseOptions = {},
): void {
  const chosen = Object.entries(all).filter(([name]) => new RegExp(process.env.RT_TEST_CASES ?? "").test(name));
  describe.runIf(chosen.length > 0)(title, () => {
    const outcomes: { actual: Tensors; expected: Tensors }[] = [];
    beforeAll(async () => {
      const { bytes, calls } = build(Object.fromEntries(chosen), opset);
      using peer = await openInPeer(bytes);
      const answers = await Promise.all(calls.map((inputs) => peer.run(inputs)));
      using own = await openInRt(bytes, { gpuTolerance: tolerance, kernels });
      for (const [index, inputs] of calls.entries())
        outcomes.push({ expected: answers[index], actual: await own.run(inputs) });
    });
    test.each(chosen.map(([name]) => name))("%s", (name) => {
      const outputs = Object.keys(outcomes[0].expected).filter(
        (output) => output.replace(/__\d+$/, "") === name.replace(/\W/g, "_"),
      );
      const differences = outcomes.flatMap(({ actual, expected }, call) =>
        outputs.flatMap((output) => {
          const difference = differenceOf(actual[output], expected[output], tolerance);
          return difference ? `call ${call}, ${output}: ${difference}` : [];
        }),
      );
      expect(outputs).not.toEqual([]);
      expect(differences).toEqual([]);
    });
  });
}
