import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeParameters } from "@rt/io";
import { afterAll } from "vitest";
import { runProcess } from "../support/run-process.ts";
import { sanitizerSettings, type Variant } from "../support/sanitizers.ts";
import { compileFixture, CPU_FLAGS } from "../support/toolchain.ts";

export const scratch = mkdtempSync(join(tmpdir(), "rt-safety-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Element `i` of the parameter is `i`. */
export function writeWeights(name: string, alignment = 64) {
  const path = join(scratch, name);
  const bytes = new Uint8Array(Int32Array.from({ length: 16384 }, (_, index) => index).buffer);
  const first = { name: "first", bytes: new Uint8Array(4) };
  writeParameters(path, [first, { name: "bias", dtype: "i32", shape: [16384], bytes }], { alignment });
  return path;
}

const model = (name: string, flags = CPU_FLAGS) =>
  compileFixture(join(import.meta.dirname, `models/${name}.mlir`), flags);

const constants = readFileSync(join(import.meta.dirname, "models/constants.mlir"), "utf8").replace(
  "<ELEMENTS>",
  `<[${Array.from({ length: 1024 }, (_, index) => index)}]>`,
);

export const files = {
  unruly: await model("unruly"),
  constants: await compileFixture({ text: constants }),
  unalignedWeights: writeWeights("unaligned.irpa", 4),
  plain: await model("plain"),
  stateful: await model("stateful"),
  fenced: await model("fenced", [...CPU_FLAGS, "--iree-execution-model=async-external"]),
  weighted: await model("weighted"),
  farewell: await model("farewell", ["--compile-mode=vm"]),
  weights: writeWeights("weights.irpa"),
};

/** Runs programs/NAME.mjs in a process of its own, so that a crash or a hang is a result. */
export async function runProgram(
  name: string,
  args: (string | number)[] = [],
  seconds = 110,
  variant: Variant = "plain",
) {
  const command = ["--expose-gc", join(import.meta.dirname, `programs/${name}.mjs`), ...args.map(String)];
  const env = { ...sanitizerSettings(variant), RT_TEST_FILES: JSON.stringify(files) };
  const { status, stdout, stderr } = await runProcess([process.execPath, ...command], { env, seconds });
  return { status, stdout: stdout.trim(), stderr };
}

export const passed = (stdout: string) => ({ status: 0, stdout, stderr: "" });
