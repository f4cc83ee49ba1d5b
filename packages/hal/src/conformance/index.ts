// What every driver must do, as cases that any test framework can run.
import { dispatchCases, executableCases } from "./dispatches.ts";
import { disposalCases } from "./disposal.ts";
import { memoryCases } from "./memory.ts";
import { orderingCases } from "./ordering.ts";
import { transferCases } from "./transfers.ts";
import { type Cases, type ConformanceTarget, Trial } from "./trial.ts";

export { KERNEL_SOURCE } from "./kernels.ts";
export type { ConformanceTarget } from "./trial.ts";

export interface ConformanceCase {
  readonly name: string;
  /** `executable` cases load the target's executable, and `kernels` cases also check what its kernels compute. */
  readonly needs: "nothing" | "executable" | "kernels";
  /** Rejects where the driver fails the case. Run one case at a time, since each checks the process for leaks. */
  run(target: ConformanceTarget): Promise<void>;
}

function group(title: string, needs: ConformanceCase["needs"], cases: Cases): ConformanceCase[] {
  return Object.entries(cases).map(([name, body]) => ({
    name: `${title}: ${name}`,
    needs,
    run: (target) => Trial.run(target, body),
  }));
}

export const conformanceCases: readonly ConformanceCase[] = [
  ...group("memory", "nothing", memoryCases),
  ...group("transfers", "nothing", transferCases),
  ...group("ordering", "nothing", orderingCases),
  ...group("disposal", "nothing", disposalCases),
  ...group("executables", "executable", executableCases),
  ...group("dispatches", "kernels", dispatchCases),
];
