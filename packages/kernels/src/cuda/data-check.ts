import { formOf, type Planner, type Signature } from "./form.ts";

/**
 * Fails the call where any of the `count` bytes of `isWrong` is not 0. `failure` is a status code, a message and a NUL, in
 * at most `MAX_FAILURE_BYTES`. It is copied to the address in the last two scalars, which a module leaves 0, and which
 * rt's driver fills in for a kernel of this name. Nothing is written to `y`.
 */
export const dataCheck: Signature = {
  symbol: "rt_data_check_v1",
  tensors: [
    { name: "isWrong", type: "i8" },
    { name: "failure", type: "i8" },
    { name: "y", type: "i32" },
  ],
  scalars: ["count", "failureLength", "reportLow", "reportHigh"],
  floats: [],
};

export const MAX_FAILURE_BYTES = 1024;

const FORM = formOf(dataCheck.symbol, "data_check.cuh", "DataCheck<256, 8>", 256);

export const planDataCheck: Planner = ({ count }, math) => ({
  launches: [{ form: FORM, suits: 1, blocks: math.ceilDiv(count, 256 * 8) }],
});
