// How a call fails: on the host for a check of sizes, and by one number from the device for all the checks of data.
import { statusNumberOf } from "@rt/base/internal";
import { dataCheck, MAX_FAILURE_BYTES } from "@rt/kernels/internal";
import type { Node } from "../graph.ts";
import type { Failure, OperationOf } from "../operations.ts";
import { flagsOf, launchesOf } from "../passes/cuda.ts";
import * as size from "../sizes/index.ts";
import { type Tensor, typeOf } from "./code.ts";
import { writeLoopNest } from "./generic.ts";
import { writeDispatch } from "./kernels.ts";
import { writeScalar } from "./scalars.ts";
import type { FunctionWriter } from "./tensors.ts";
import { quote } from "./text.ts";

/** The CPU driver provides it. It takes the number of the check that failed, and each check's status code and message. */
const DATA_CHECK = {
  symbol: "rt_data_check_v1",
  tensors: [
    { name: "failed", type: "i32" },
    { name: "failures", type: "i8" },
    { name: "y", type: "i32" },
  ],
  scalars: [],
  floats: [],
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

/** A status code, a message and a NUL. */
function encodeFailure({ code, message }: Failure): Buffer {
  return Buffer.from(`${String.fromCharCode(statusNumberOf(code))}${message.replaceAll("\0", " ")}\0`);
}

function writeBytes(code: FunctionWriter, bytes: Buffer): Tensor {
  const type = { dtype: "i8", sizes: [bytes.length] } as const;
  return { ...type, name: code.define(`arith.constant dense<"0x${bytes.toString("hex")}"> : ${typeOf(type)}`) };
}

const NOTHING = { dtype: "i32", sizes: [] } as const;

function writeChecksOnCpu(code: FunctionWriter, checks: readonly Node[]): Tensor[] {
  const table = writeBytes(code, Buffer.concat(checks.map(failureOf).map(encodeFailure)));
  return [writeDispatch(code, DATA_CHECK, 1, [writeFirstFailed(code, checks), table], [], NOTHING)];
}

function writeChecksOnCuda(code: FunctionWriter, checks: readonly Node[]): Tensor[] {
  return checks.map((check) => {
    const [source, whole] = [flagsOf(check), encodeFailure(failureOf(check))];
    const loops = [...source.shape.keys()];
    const isWrong = writeLoopNest(code, {
      loops: source.shape,
      inputs: [{ source, axes: loops }],
      dtype: "i8",
      resultAxes: loops,
      body: ([flag]) => code.define(`arith.extui ${flag} : i1 to i8`),
    });
    // The end of a message says what is wrong, and its start only names a node.
    const failure =
      whole.length > MAX_FAILURE_BYTES
        ? Buffer.concat([whole.subarray(0, 1), whole.subarray(1 - MAX_FAILURE_BYTES)])
        : whole;
    const scalars = [size.product(source.shape), failure.length, 0, 0];
    const [launches] = launchesOf(dataCheck, scalars, "f32");
    return writeDispatch(code, dataCheck, launches, [isWrong, writeBytes(code, failure)], scalars, NOTHING);
  });
}

/** Where rt's kernels run. */
export type KernelTarget = "cpu" | "cuda";

/** A dispatch fails, so the host need not wait. Gives results that something must depend on. */
export function writeChecksInKernel(code: FunctionWriter, checks: readonly Node[], target: KernelTarget): Tensor[] {
  return (target === "cuda" ? writeChecksOnCuda : writeChecksOnCpu)(code, checks);
}
