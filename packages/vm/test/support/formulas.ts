import type { ScalarType } from "../../src/index.ts";
import type { Operation } from "../../src/isa/operation.ts";
import { OPERATIONS } from "../../src/isa/table.ts";

export interface Formula extends Operation {
  readonly fields: readonly ScalarType[];
  readonly result: ScalarType;
}

const isScalar = (kind: string | undefined): boolean => /^[if](32|64)$/.test(kind ?? "");

/** The instructions that compute a scalar from scalars alone. */
export const FORMULAS: readonly Formula[] = [...OPERATIONS.values()].filter(
  (operation): operation is Formula =>
    isScalar(operation.result) && operation.fields.every(isScalar) && !operation.name.startsWith("global"),
);

/** Math libraries may differ in the last digits of these. */
export function isApproximate({ name }: Operation): boolean {
  return /^(atan2?|cos|sin|exp2?|expm1|log(10|1p|2)?|pow|tanh|erf)\./.test(name);
}

export function dividesIntegers({ name }: Operation): boolean {
  return /^(div|rem)\.i/.test(name);
}
