import { RtError } from "@rt/base";
import { asBufferView, elementCount } from "@rt/hal/internal";
import type { HostModule } from "@rt/vm";
import type { CallFrame, VmObject } from "@rt/vm/kit";
import { readView } from "../session/transfer.ts";
import { codecOf, typeNamed } from "../values/codec.ts";
import { describeMismatch, findMismatch, shapesAgree, type Tolerance } from "../values/compare.ts";
import { formatArray } from "../values/format.ts";
import { formatGeneral } from "../values/printf.ts";
import { dataOf, type HostArray } from "../values/value.ts";

type Operand = VmObject | null;

const read = (operand: Operand): HostArray => readView(asBufferView(operand));

function unsupported(name: string, { dtype }: HostArray): RtError {
  return new RtError("INVALID_ARGUMENT", `check.${name} cannot test elements of ${dtype}`);
}

function allTrueFailure(array: HostArray): string | undefined {
  const { read: elementAt } = codecOf(array.dtype);
  if (!elementAt) throw unsupported("expect_all_true", array);
  const data = dataOf(array);
  for (let index = 0; index < elementCount(array.shape); index++) {
    if (Number(elementAt(data, index)) !== 0) continue;
    return `Expected every element to be nonzero, but element ${index} is zero.\n  ${formatArray(array)}`;
  }
  return undefined;
}

/** `rhs` is the expected one. Without a tolerance, the bits must be equal. */
function equalityFailure(lhs: HostArray, rhs: HostArray, tolerance?: Tolerance): string | undefined {
  const faults: string[] = [];
  if (lhs.dtype !== rhs.dtype) faults.push("Element types do not match.");
  if (!shapesAgree(lhs, rhs)) faults.push("Shapes do not match.");
  if (faults.length === 0) {
    if (tolerance && typeNamed(lhs.dtype).kind !== "float") throw unsupported("expect_almost_eq", lhs);
    const mismatch = findMismatch(rhs, lhs, tolerance);
    if (!mismatch) return undefined;
    const limits = tolerance && `atol=${formatGeneral(tolerance.absolute)}, rtol=${formatGeneral(tolerance.relative)}`;
    faults.push(`Contents does not match${limits ? ` to ${limits}` : ""}: ${describeMismatch(rhs, lhs, mismatch)}.`);
  }
  const claim = `Expected ${tolerance ? "near " : ""}equality of these values.`;
  return `${claim} ${faults.join(" ")}\n  lhs:\n    ${formatArray(lhs)}\n  rhs:\n    ${formatArray(rhs)}`;
}

/** Before release 3.3, `expect_almost_eq` had no arguments for its tolerance. */
function fixedTolerance({ dtype }: HostArray): Tolerance {
  return { absolute: dtype === "f16" ? 0.001 : 0.0001, relative: 0 };
}

/** The `check` module, which the compiler's `check.expect_*` operations call. A program goes on after a failure. */
export function checkModule(onFailure: (message: string) => void): HostModule {
  function define<Arguments extends unknown[]>(
    name: string,
    signature: string,
    failureOf: (...args: Arguments) => string | undefined,
  ): HostModule["functions"][number] {
    function call(_state: unknown, _frame: CallFrame, ...args: unknown[]): void {
      const failure = failureOf(...(args as Arguments));
      if (failure !== undefined) onFailure(failure);
    }
    return { name, signature, call };
  }

  return {
    name: "check",
    version: 0,
    createState: () => undefined,
    functions: [
      define("expect_true", "i_v", (value: number) => (value === 0 ? "Expected 0 to be nonzero." : undefined)),
      define("expect_false", "i_v", (value: number) => (value === 0 ? undefined : `Expected ${value} to be zero.`)),
      define("expect_all_true", "rr_v", (_device: Operand, operand: Operand) => allTrueFailure(read(operand))),
      define("expect_eq", "rrr_v", (_device: Operand, lhs: Operand, rhs: Operand) =>
        equalityFailure(read(lhs), read(rhs)),
      ),
      define(
        "expect_almost_eq",
        "rrrff_v",
        (_device: Operand, lhs: Operand, rhs: Operand, absolute: number, relative: number) =>
          equalityFailure(read(lhs), read(rhs), { absolute, relative }),
      ),
      define("expect_almost_eq", "rrr_v", (_device: Operand, lhs: Operand, rhs: Operand) => {
        const actual = read(lhs);
        return equalityFailure(actual, read(rhs), fixedTolerance(actual));
      }),
    ],
  };
}
