// Runs the compiled cases through the `rt` command.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { execute, mapInParallel } from "./processes.mjs";

export const RT = [process.execPath, join(import.meta.dirname, "../../../packages/tools/bin/rt.cjs")];

const lines = (path) => readFileSync(path, "utf8").split(/\r?\n/).filter(Boolean);

/** The flags of a case for a tool that runs in its folder. All of its CPU devices become the one GPU. */
export function flagsOf(folder) {
  const flags = lines(join(folder, "run.flags"));
  const devices = flags.filter((flag) => flag.startsWith("--device="));
  if (devices.length === 0) return ["--module=cuda.vmfb", "--device=cuda://0", "--flagfile=run.flags"];
  const isForGpu = devices.some((flag) => flag.includes("cuda"));
  return [
    "--module=cuda.vmfb",
    ...flags.map((flag) => (isForGpu || !devices.includes(flag) ? flag : "--device=cuda://0")),
  ];
}

/** Why `runner` fails the case, or undefined where it passes. */
export async function faultOf(runner, folder) {
  const { ok, signal, text } = await execute([...runner, ...flagsOf(folder)], { cwd: folder });
  const said = text.trim().replace(/\s+/g, " ").slice(0, 400);
  if (signal) return `killed (${signal}): ${said}`;
  if (!existsSync(join(folder, "error.txt"))) return ok && text.includes("[SUCCESS]") ? undefined : said;
  if (ok) return "succeeded, but must fail";
  const missing = lines(join(folder, "error.txt")).filter((part) => !text.toLowerCase().includes(part.toLowerCase()));
  return missing.length === 0 ? undefined : `the error lacks ${JSON.stringify(missing)}: ${said}`;
}

/** Where IREE fails too, an ONNX case has a wrong kernel, and one that runs out of memory needs a larger GPU. */
export async function checkCases({ folder, peer, jobs, report }, group) {
  const parent = join(folder, "cases", group);
  if (!existsSync(parent)) return report(undefined, `cases/${group}`, "the folder of cases has none");
  const all = readdirSync(parent).map((name) => join(parent, name));
  const compiled = all.filter((path) => existsSync(join(path, "cuda.vmfb")));
  const failures = [];
  const excused = [];
  async function check(path) {
    const fault = await faultOf([...RT, "run"], path);
    if (fault === undefined) return;
    const peerFault = await faultOf([join(peer, "iree-run-module")], path);
    const line = `${basename(path)}${peerFault === undefined ? "" : " (IREE fails it too)"}: ${fault}`;
    const isTooLarge = [fault, peerFault].every((text) => text?.includes("CUDA_ERROR_OUT_OF_MEMORY"));
    (isTooLarge || (group === "onnx" && peerFault !== undefined) ? excused : failures).push(line);
  }
  await mapInParallel(compiled, check, jobs);
  const passed = compiled.length - failures.length - excused.length;
  const counts = `${passed} of ${compiled.length} pass; ${all.length - compiled.length} more do not compile for cuda`;
  report(failures.length === 0 && passed > 0, `cases/${group}`, [counts, ...failures, ...excused].join("\n    "));
}
