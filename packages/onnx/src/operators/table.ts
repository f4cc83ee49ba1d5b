import { Value } from "@rt/graph/internal";
import type { Operator, Operators } from "../operator.ts";
import { Narrow } from "../values/kinds.ts";
import { ACTIVATIONS } from "./activations.ts";
import { ARITHMETIC } from "./arithmetic.ts";
import { ATTENTION } from "./attention.ts";
import { CASTS } from "./casts.ts";
import { CONSTANTS } from "./constants.ts";
import { CONTAINERS } from "./containers.ts";
import { CONTROL_FLOW } from "./control-flow.ts";
import { CONVOLUTIONS } from "./convolutions.ts";
import { INDEXING } from "./indexing.ts";
import { LAYOUT } from "./layout.ts";
import { LOSSES } from "./losses.ts";
import { ATTENTION as MICROSOFT_ATTENTION } from "./microsoft/attention.ts";
import { FUSED } from "./microsoft/fused.ts";
import { QUANTIZED } from "./microsoft/quantized.ts";
import { LINEAR } from "./ml/linear.ts";
import { TREES } from "./ml/trees.ts";
import { NORMALIZATION } from "./normalization.ts";
import { PRODUCTS } from "./products.ts";
import { QUANTIZATION } from "./quantization.ts";
import { RANDOM } from "./random.ts";
import { RECURRENT } from "./recurrent.ts";
import { REDUCTIONS } from "./reductions.ts";
import { RESIZING } from "./resizing.ts";
import { SAMPLING } from "./sampling.ts";
import { SELECTION } from "./selection.ts";
import { SHAPES } from "./shapes.ts";
import { SIGNAL } from "./signal.ts";
import { STATEFUL_LAYERS } from "./stateful-layers.ts";
import { TEXT } from "./text.ts";

/** The last opset of the default domain whose changes the operators follow. */
export const NEWEST_OPSET = 29;

/** For operators that only move the elements of their first input: a narrow type, such as int4, stays. */
function keepingNarrowTypes(operators: Operators): Operators {
  const wrap = ({ attributes, build }: Operator): Operator => ({
    attributes,
    build(node) {
      const [[first], results] = [node.inputs, [build(node)].flat()];
      return results.map((result) =>
        first instanceof Narrow && result instanceof Value && result.dtype === first.value.dtype
          ? new Narrow(result, first.type)
          : result,
      );
    },
  });
  return Object.fromEntries(Object.entries(operators).map(([name, operator]) => [name, wrap(operator)]));
}

/** By domain, and then by name. */
export const OPERATORS: Readonly<Record<string, Operators>> = {
  "": {
    ...ACTIVATIONS,
    ...ARITHMETIC,
    ...ATTENTION,
    ...CASTS,
    ...CONSTANTS,
    ...CONTAINERS,
    ...CONTROL_FLOW,
    ...CONVOLUTIONS,
    ...keepingNarrowTypes({ ...INDEXING, ...LAYOUT, ...SHAPES }),
    ...LOSSES,
    ...NORMALIZATION,
    ...PRODUCTS,
    ...QUANTIZATION,
    ...RANDOM,
    ...RECURRENT,
    ...REDUCTIONS,
    ...RESIZING,
    ...SAMPLING,
    ...SELECTION,
    ...SIGNAL,
    ...STATEFUL_LAYERS,
    ...TEXT,
  },
  "ai.onnx.ml": { ...LINEAR, ...TREES },
  "com.microsoft": {
    ...FUSED,
    ...MICROSOFT_ATTENTION,
    ...QUANTIZED,
    // These were onnxruntime's own before they, or some of their types, were standard.
    DequantizeLinear: QUANTIZATION.DequantizeLinear,
    GridSample: SAMPLING.GridSample,
    QuantizeLinear: QUANTIZATION.QuantizeLinear,
    Trilu: LAYOUT.Trilu,
  },
};

export function findOperator(domain: string, name: string): Operator | undefined {
  return Object.hasOwn(OPERATORS, domain) && Object.hasOwn(OPERATORS[domain], name)
    ? OPERATORS[domain][name]
    : undefined;
}
