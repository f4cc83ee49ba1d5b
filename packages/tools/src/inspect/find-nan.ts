import { formatSummary, numbersOf, summarize, type TensorSummary } from "./summary.ts";
import { type Inputs, runTraced, type TracedRunOptions } from "./traced-run.ts";

export type FindNanOptions = TracedRunOptions;

export interface NanFinding {
  /** An ONNX node or input, or a line of the source. */
  readonly node: string;
  readonly output: TensorSummary;
  readonly inputs: readonly TensorSummary[];
  /** All of this in a few lines. */
  readonly message: string;
}

const MAX_SHOWN_INPUTS = 12;

/** Masks hold the lowest number of their type, and two of them add up to an infinity. */
const isMask = ({ dtype, min }: TensorSummary): boolean => min <= (dtype === "f16" ? -3e4 : -1e38);

/**
 * Calls the model in an ONNX or MLIR file, up to the first step whose output has a NaN or an infinity that its inputs lacked.
 * The infinities of a mask are no finding. It compiles the file again, with the option `trace`.
 */
export async function findNan(
  path: string,
  inputs: Inputs,
  options: FindNanOptions = {},
): Promise<NanFinding | undefined> {
  const summaries = new Map<string, TensorSummary>();
  let finding: NanFinding | undefined;
  await runTraced(path, inputs, options, ({ label, node, loaded, outputs, mayBeInfinite, ...step }) => {
    for (const [name, array] of loaded) summaries.set(name, summarize(name, array));
    const given = step.inputs.flatMap((name) => summaries.get(name) ?? []);
    const isExcused = label === undefined || mayBeInfinite || given.some(({ infinities }) => infinities > 0);
    for (const [name, array] of outputs) {
      const output = summarize(name, array);
      summaries.set(name, output);
      const isNan = output.nans > 0 && given.every(({ nans }) => nans === 0);
      const isOfMasks = output.infinities > 0 && given.some(isMask) && !numbersOf(array).includes(Infinity);
      if (!isNan && (output.infinities === 0 || isExcused || isOfMasks || given.some(({ nans }) => nans > 0))) continue;
      const lines = [
        `output: ${formatSummary(output)}`,
        ...given.slice(0, MAX_SHOWN_INPUTS).map((each) => `input: ${formatSummary(each)}`),
      ];
      const headline = `The first ${isNan ? "NaN" : "infinity"} comes from ${label ?? `the input ${JSON.stringify(name)}`}.`;
      finding = { node, output, inputs: given, message: [headline, ...lines].join("\n  ") };
      return true;
    }
    return false;
  });
  return finding;
}
