import { RtError } from "@rt/base";

/** The container shows that the file is not as the compiler wrote it. */
export function damaged(problem: string): RtError {
  return new RtError("DATA_LOSS", `the module is damaged or cut short: ${problem}; copy or compile it again`);
}

/** The contents break a rule of the format. */
export function malformed(problem: string): RtError {
  return new RtError("INVALID_ARGUMENT", `the module is malformed: ${problem}`);
}

export function tooNew(needs: string, has: string): RtError {
  const advice = "upgrade rt, or compile the module with a 3.x release of IREE up to 3.14";
  return new RtError("INCOMPATIBLE", `the module needs ${needs}, but this rt has ${has}; ${advice}`);
}

export function overLimit(what: string, count: number | bigint, limit: number): RtError {
  return new RtError("RESOURCE_EXHAUSTED", `${count} ${what} are more than the limit of ${limit}`);
}
