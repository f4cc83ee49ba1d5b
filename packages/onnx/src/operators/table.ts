import type { Operator, Operators } from "../operator.ts";
import { ACTIVATIONS } from "./activations.ts";
import { ARITHMETIC } from "./arithmetic.ts";
import { CONSTANTS } from "./constants.ts";
import { CONTROL_FLOW } from "./control-flow.ts";
import { CONVOLUTIONS } from "./convolutions.ts";
import { INDEXING } from "./indexing.ts";
import { LAYOUT } from "./layout.ts";
import { NORMALIZATION } from "./normalization.ts";
import { PRODUCTS } from "./products.ts";
import { REDUCTIONS } from "./reductions.ts";
import { RESIZING } from "./resizing.ts";
import { SHAPES } from "./shapes.ts";

/** The last opset of the default domain whose changes the operators follow. */
export const NEWEST_OPSET = 28;

/** By domain, and then by name. */
export const OPERATORS: Readonly<Record<string, Operators>> = {
  "": {
    ...ACTIVATIONS,
    ...ARITHMETIC,
    ...CONSTANTS,
    ...CONTROL_FLOW,
    ...CONVOLUTIONS,
    ...INDEXING,
    ...LAYOUT,
    ...NORMALIZATION,
    ...PRODUCTS,
    ...REDUCTIONS,
    ...RESIZING,
    ...SHAPES,
  },
};

export function findOperator(domain: string, name: string): Operator | undefined {
  return Object.hasOwn(OPERATORS, domain) && Object.hasOwn(OPERATORS[domain], name)
    ? OPERATORS[domain][name]
    : undefined;
}
