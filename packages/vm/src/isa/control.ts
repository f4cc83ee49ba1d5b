import { type Branch, type Emitter, isMoved, type Operation, operation, type Scalar } from "./operation.ts";

const ENDS = { ends: true };
const CALLS = { fails: true, slow: true };
const CALLS_AND_ENDS = { ...CALLS, ends: true, since: 17 };

/** Marks the start of each block. */
export const BLOCK: Operation = operation(0x79, "block", "", {}, () => {});

/** It need not end its block, since a status of 0 lets the program go on. */
export const FAIL: Operation = operation(
  0x5b,
  "fail",
  "i32 text",
  { fails: true },
  (out, status: Scalar, text: string) => out.statement(`if(${status}!==0)throw failure(${status},${text})`),
);

function jump(out: Emitter, branch: Branch): void {
  out.statement(out.jump(branch));
}

/** As in IREE's released builds, `trace` and `print` show nothing. */
function discardMoved(out: Emitter, _text: string, registers: number[]): void {
  for (const register of registers) if (isMoved(register)) out.discard(register);
}

export const CONTROL_OPERATIONS: readonly Operation[] = [
  BLOCK,
  FAIL,
  operation(0x56, "br", "branch", ENDS, jump),
  operation(0x57, "cond_br", "i32 branch branch", ENDS, (out, condition: Scalar, taken: Branch, otherwise: Branch) => {
    out.statement(`if(${condition}!==0){${out.jump(taken)}}`);
    jump(out, otherwise);
  }),
  operation(
    0x83,
    "br_table",
    "i32 branch cases",
    { ends: true, syntax: "$0 { default: $1$2 }" },
    (out, index: Scalar, fallback: Branch, cases: Branch[]) => {
      const arms = cases.map((branch, position) => `case ${position}:${out.jump(branch)};`);
      out.statement(`switch(${index}){${arms.join("")}}`);
      jump(out, fallback);
    },
  ),
  operation(0x5a, "return", "returned", ENDS, (out, registers: number[]) => out.leave(registers)),
  operation(0x5d, "yield", "branch", { ends: true, fails: true, pauses: true }, (out, branch: Branch) => {
    out.pause();
    jump(out, branch);
  }),

  operation(
    0x58,
    "call",
    "callee arguments results",
    { ...CALLS, syntax: "$0($1)" },
    (out, callee: number, args: number[], results: number[]) => out.call(callee, [], args, results),
  ),
  operation(
    0x59,
    "call.variadic",
    "import segments arguments results",
    { ...CALLS, syntax: "$0 segments[$1]($2)" },
    (out, callee: number, segments: number[], args: number[], results: number[]) =>
      out.call(callee, segments, args, results),
  ),
  // Any call can suspend, so these two differ from those above only in that they name the block that follows.
  operation(
    0x87,
    "call.yieldable",
    "callee arguments resume results",
    { ...CALLS_AND_ENDS, syntax: "$0($1) -> $2($3)" },
    (out, callee: number, args: number[], next: Branch, results: number[]) => {
      out.call(callee, [], args, results);
      jump(out, next);
    },
  ),
  operation(
    0x88,
    "call.variadic.yieldable",
    "import segments arguments resume results",
    { ...CALLS_AND_ENDS, syntax: "$0 segments[$1]($2) -> $3($4)" },
    (out, callee: number, segments: number[], args: number[], next: Branch, results: number[]) => {
      out.call(callee, segments, args, results);
      jump(out, next);
    },
  ),
  operation(0x5c, "import.resolved", "import > i32", {}, (out, callee: number) => [out.isResolved(callee) ? 1 : 0]),

  operation(0x5e, "trace", "text observed", { syntax: "$0($1)" }, discardMoved),
  operation(0x5f, "print", "text observed", { syntax: "$0($1)" }, discardMoved),
  // With no debugger, a break is a branch.
  operation(0x61, "break", "branch", ENDS, jump),
  operation(0x60, "cond_break", "i32 branch", ENDS, (out, _condition: Scalar, branch: Branch) => jump(out, branch)),
];
