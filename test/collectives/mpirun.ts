import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { type Outcome, runProcess, type RunOptions } from "../support/run-process.ts";

export const hasMpirun: boolean = spawnSync("mpirun", ["--version"]).status === 0;

// CI must not pass by skipping these tests.
if (process.env.CI && !hasMpirun) throw new Error("mpirun is missing. On Debian: apt-get install openmpi-bin");

/** Open MPI's settings for any user on a small machine, with no network but loopback. */
export const LOCAL_JOB: Readonly<Record<string, string>> = {
  OMPI_ALLOW_RUN_AS_ROOT: "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
  OMPI_MCA_rmaps_base_oversubscribe: "1",
  OMPI_MCA_hwloc_base_binding_policy: "none",
  OMPI_MCA_pml: "ob1",
  OMPI_MCA_btl: "self,vader",
  OMPI_MCA_oob_tcp_if_include: "lo",
};

/** The command that runs a script of the `ranks` folder. */
export function rankScript(name: string, ...args: string[]): string[] {
  return [process.execPath, join(import.meta.dirname, "ranks", name), ...args];
}

export function mpirun(count: number, command: readonly string[], options: RunOptions = {}): Promise<Outcome> {
  return runProcess(["mpirun", "-n", String(count), ...command], { ...options, env: { ...LOCAL_JOB, ...options.env } });
}

export function expectEveryRankRight({ status, stdout, output }: Outcome, count: number): void {
  const expected = Array.from({ length: count }, (_, rank) => `rank ${rank} of ${count} is right`);
  expect(stdout.trim().split("\n").sort(), output).toEqual(expected);
  expect(status, output).toBe(0);
}
