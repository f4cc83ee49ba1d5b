import { existsSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { RtError } from "@rt/base";
import { cacheFolder, ensureFolder, throwIfAborted } from "../folders.ts";
import { COMPILER_VERSION, compilerWheel, PROGRAMS_FOLDER } from "../install/compiler.ts";
import { installWheel, type Wheel, wheelFolder } from "../install/wheel.ts";
import { lastLines, runProgram } from "../process.ts";
import { runStep, type WorkOptions } from "../progress.ts";

/** The newest is the tested one. It needs Python 3.11, so pip picks an older one for 3.10. */
const ONNX_REQUIREMENT = "onnx>=1.18,<=1.24.0";
const USUAL_NAMES = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "python3.10"];
const PROBE =
  "import sys; print('rt', sys.implementation.name, sys.version_info[0], sys.version_info[1], sys.abiflags)";

interface Python {
  readonly command: string;
  /** As in `3.11`, or `3.13t` without the global lock. */
  readonly version: string;
  /** Of the compiler's wheel that it can load. */
  readonly wheelTag: string;
}

/** An interpreter, and the only folders that it is to take packages from. */
export interface PythonEnvironment {
  readonly command: string;
  readonly packages: readonly string[];
}

function wheelTagFor(minor: number, freeThreaded: boolean): string | undefined {
  if (freeThreaded) return minor === 13 && process.arch === "x64" ? "cp313-cp313t" : undefined;
  return minor >= 12 ? "cp312-abi3" : minor >= 10 ? `cp3${minor}-cp3${minor}` : undefined;
}

async function findPython(signal: AbortSignal | undefined): Promise<Python> {
  const named = process.env.RT_PYTHON;
  const unfit: string[] = [];
  for (const command of named ? [named] : USUAL_NAMES) {
    const answer = await runProgram([command, "-I", "-S", "-c", PROBE], signal).catch(() => undefined);
    throwIfAborted(signal);
    const [, implementation, major, minor, flags] = /^rt (\w+) (\d+) (\d+) (\w*)/m.exec(answer?.output ?? "") ?? [];
    if (!implementation) continue;
    const version = `${major}.${minor}${flags}`;
    const wheelTag = implementation === "cpython" ? wheelTagFor(Number(minor), flags.includes("t")) : undefined;
    if (wheelTag) return { command, version, wheelTag };
    unfit.push(`${command} is ${implementation} ${version}`);
  }
  const found = unfit.join(", ") || (named ? `RT_PYTHON names "${named}", which does not run` : "none is on PATH");
  throw new RtError(
    "NOT_FOUND",
    `importing an ONNX file needs Python 3.10 or later, but ${found}. ` +
      `Install it (on Debian or Ubuntu: apt install python3 python3-venv), or set RT_PYTHON to its path. ` +
      `Compiling MLIR and running a .vmfb need no Python.`,
  );
}

/** An interpreter that has pip: the given one, or else that of a new virtual environment in `spare`. */
async function withPip({ command }: Python, spare: string, signal: AbortSignal | undefined): Promise<string> {
  if ((await runProgram([command, "-c", "import pip"], signal)).succeeded) return command;
  if ((await runProgram([command, "-m", "venv", spare], signal)).succeeded) return join(spare, "bin/python");
  throw new RtError(
    "NOT_FOUND",
    `importing an ONNX file needs pip, but ${command} has neither pip nor venv. ` +
      `Install one (on Debian or Ubuntu: apt install python3-venv), or set RT_PYTHON to another Python.`,
  );
}

async function installOnnx(python: Python, folder: string, signal: AbortSignal | undefined): Promise<void> {
  const spare = join(folder, "pip-environment");
  const pip = [await withPip(python, spare, signal), "-m", "pip", "install", "--disable-pip-version-check"];
  const choices = ["--no-input", "--no-user", "--no-compile", "--only-binary=:all:", `--target=${folder}`];
  const env = { ...process.env, PIP_REQUIRE_VIRTUALENV: "0" };
  const { succeeded, output } = await runProgram([...pip, ...choices, ONNX_REQUIREMENT], signal, { env });
  await rm(spare, { recursive: true, force: true });
  if (succeeded) return;
  throw new RtError(
    "UNAVAILABLE",
    `pip could not install "${ONNX_REQUIREMENT}", which importing an ONNX file needs:\n${lastLines(output, 4)}\n` +
      `Check the network and pip's settings (PIP_INDEX_URL, HTTPS_PROXY, PIP_CERT). ` +
      `With no network, fill a folder elsewhere with "pip download", and name it in PIP_FIND_LINKS.`,
  );
}

/** The unpacked compiler serves where it is the build for this Python. */
function importerWheel({ wheelTag }: Python): Wheel {
  const usual = compilerWheel();
  const programs = join(wheelFolder(usual), PROGRAMS_FOLDER);
  const ending = wheelTag.endsWith("abi3") ? "abi3" : `cpython-${wheelTag.split("-cp")[1]}-`;
  const fits = existsSync(programs) && readdirSync(programs).some((name) => name.startsWith(`_mlir.${ending}`));
  return fits ? usual : compilerWheel(wheelTag);
}

/** Sets up rt's private Python packages at first use. Nothing is installed anywhere else. */
export async function preparePython(options: WorkOptions): Promise<PythonEnvironment> {
  const python = await findPython(options.signal);
  const folder = join(cacheFolder(), "python", `${python.version}-for-${COMPILER_VERSION}`);
  const isComplete = (): boolean => ["onnx", "numpy"].every((name) => existsSync(join(folder, name, "__init__.py")));
  const fill = (partial: string): Promise<void> =>
    runStep("Installing the Python package onnx", options, () => installOnnx(python, partial, options.signal));
  await ensureFolder(folder, { isComplete, fill }, options);
  return { command: python.command, packages: [folder, await installWheel(importerWheel(python), options)] };
}
