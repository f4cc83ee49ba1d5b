import { RtError } from "@rt/base";
import { excerpt, runProgram } from "../process.ts";

/** A CPU that LLVM does not know aborts the process once code is made for it. So a child process checks the name. */
export async function checkCpuName(executable: string, flags: readonly string[], signal?: AbortSignal): Promise<void> {
  const cpuFlags = flags.filter((flag) => /^--?iree-llvmcpu-target-(cpu|triple)=(?!host$|generic$)/.test(flag));
  if (cpuFlags.length === 0) return;
  const target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"];
  const { output } = await runProgram([executable, "/dev/null", ...target, ...cpuFlags, "-o", "/dev/null"], signal);
  if (!/^Unknown CPU/m.test(output)) return;
  throw new RtError("INVALID_ARGUMENT", `the compiler refused ${cpuFlags.join(" ")}:\n${excerpt(output, 2)}`);
}
