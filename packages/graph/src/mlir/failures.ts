// How a call fails: on the host for a check of sizes, and by one number from the device for all the checks of data.
import { statusNumberOf } from "@rt/base/internal";
import type { Node } from "../graph.ts";
import type { Failure, OperationOf } from "../operations.ts";
import { type Tensor, typeOf } from "./code.ts";
import { writeLoopNest } from "./generic.ts";
import { writeDispatch } from "./kernels.ts";
import { writeScalar } from "./scalars.ts";
import type { FunctionWriter } from "./tensors.ts";
import { quote } from "./text.ts";

/** The CPU driver provides it. It takes the number of the check that failed, and each check's status code and message. */
const DATA_CHECK = {
  symbol: "rt_data_check_v1",
  tensors: [{ type: "i32" }, { type: "i8" }, { type: "i32" }],
  scalars: [],
};

const failureOf = ({ operation }: Node): Failure => (operation as OperationOf<"failIf">).failure;

export function writeFailure(code: FunctionWriter, holds: string, failure: Failure): void {
  // A `select` of the status would be shorter, but the compiler fails where that folds to 0.
  const status = code.constant("i32", statusNumberOf(failure.code));
  code.line(`scf.if ${holds} {} else {`);
  code.statement(`  util.status.check_ok ${status}, ${quote(failure.message)}`);
  code.statement("}");
}

/** The number of the first check that fails, or -1. */
function writeFirstFailed(code: FunctionWriter, checks: readonly Node[]): Tensor {
  return checks.reduceRight(
    (later, { operands }, index) => {
      const inputs = [operands[0], later].map((source) => ({ source, axes: [] }));
      const body = ([fails, other]: string[]): string =>
        writeScalar(code, "select", "i32", [fails, code.constant("i32", index), other]);
      return writeLoopNest(code, { loops: [], inputs, dtype: "i32", resultAxes: [], body });
    },
    code.filled("i32", [], code.constant("i32", -1)),
  );
}

/** The host waits for the device. */
export function writeChecksOnHost(code: FunctionWriter, checks: readonly Node[]): void {
  const first = writeFirstFailed(code, checks);
  const failed = code.define(`tensor.extract ${first.name}[] : ${typeOf(first)}`);
  checks.forEach((check, index) =>
    writeFailure(code, code.define(`arith.cmpi ne, ${failed}, ${code.constant("i32", index)} : i32`), failureOf(check)),
  );
}

/** A dispatch fails, so the host need not wait. Gives its result, which something must depend on. */
export function writeChecksInKernel(code: FunctionWriter, checks: readonly Node[]): Tensor {
  const texts = checks
    .map(failureOf)
    .map((each) => `${String.fromCharCode(statusNumberOf(each.code))}${each.message.replaceAll("\0", " ")}\0`);
  const bytes = Buffer.from(texts.join(""));
  const table = { dtype: "i8", sizes: [bytes.length] } as const;
  const name = code.define(`arith.constant dense<"0x${bytes.toString("hex")}"> : ${typeOf(table)}`);
  return writeDispatch(code, DATA_CHECK, 1, [writeFirstFailed(code, checks), { ...table, name }], [], {
    dtype: "i32",
    sizes: [],
  });
}
