import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { Isolation } from "@rt/graph/internal";
import { digestFile } from "./cache/digest.ts";
import { type Entry, obtainEntry } from "./cache/entry.ts";
import { compileInChild, type CompileJob, STANDARD_INPUT } from "./child-compiler.ts";
import { CompileError, type Diagnostic, parsePrinted } from "./diagnostics.ts";
import { describeHostCpu } from "./host-cpu.ts";
import { type Compiler, COMPILER_VERSION, findCompiler, namedCompiler } from "./install/compiler.ts";
import type { CompileOptions } from "./options.ts";
import type { Attempt } from "./presets.ts";
import { excerpt, runProgram } from "./process.ts";
import { runStep } from "./progress.ts";
import { checkUnchanged } from "./source.ts";
import { surveySource, WRITE_IN_PLACE_FLAG } from "./survey.ts";
import { flagName, nameDevices } from "./targets.ts";

export const MODULE_FILE = "module.vmfb";

/** Flags that are given for what they print or write, which a cached module would not do. */
const SIDE_EFFECTS = /dump|print|timing|statistics|remarks|export|splat|output-(path|file|dir)|keep-linker|reproducer/;

/** Left alone, the compiler turns f64 into f32, in a function's signature too. */
const DEMOTE_F64 = "iree-input-demote-f64-to-f32";

/** Part of the key. Raise it when `compileProgram` would choose other flags for the same request. */
const RULES_VERSION = 2;

export interface ModuleRequest extends Pick<CompileJob, "input" | "label" | "alias"> {
  /** rt wrote the input. The module then calls it by its base name, such as model.mlir, and holds no path of the cache. */
  readonly generated?: boolean;
  readonly targetFlags: readonly string[];
  readonly attempts: readonly Attempt[];
}

export interface ModuleDetails {
  readonly flags: readonly string[];
  readonly fallbacks: readonly string[];
  readonly diagnostics: readonly Diagnostic[];
  readonly log: string;
}

/** The pinned compiler is known without being installed. Another is known by its files, or asked where it is a launcher. */
async function compilerIdentity(signal: AbortSignal | undefined): Promise<unknown> {
  const named = namedCompiler();
  if (!named) return COMPILER_VERSION;
  const stamp = (path: string): unknown => [path, statSync(path).size, statSync(path).mtimeMs];
  const { executable, library } = named;
  return [stamp(executable), library ? stamp(library) : (await runProgram([executable, "--version"], signal)).output];
}

/** The digests of the files that flags name, such as `@flags.txt` or `--iree-parameter-import=scope=weights.irpa`. */
async function digestNamedFiles(flags: readonly string[]): Promise<string[]> {
  const digests: string[] = [];
  // A path may itself hold a separator, as one in node_modules/@rt does.
  const tails = (part: string): string[] => [...part.matchAll(/^|(?<=[=@])/g)].map(({ index }) => part.slice(index));
  for (const word of new Set(flags.flatMap((flag) => [flag, ...flag.split(",")]).flatMap(tails))) {
    if (existsSync(word) && statSync(word).isFile()) digests.push(await digestFile(word));
  }
  return digests;
}

/** A base name needs the compiler to run in the file's folder, where a relative path in the user's flags would go astray. */
function nameInModule({ input, generated }: ModuleRequest, { flags = [] }: CompileOptions): string | undefined {
  if (!generated) return undefined;
  return flags.length > 0 ? STANDARD_INPUT : basename(input).replace(/^[-@]/, "./$&");
}

function mergeFlags(chosen: readonly string[], extra: readonly string[]): string[] {
  const overridden = new Set(extra.map(flagName));
  return [...chosen.filter((flag) => !overridden.has(flagName(flag))), ...extra];
}

async function compileOnce(
  compiler: Compiler,
  job: CompileJob,
  inProcess = false,
): Promise<Pick<ModuleDetails, "diagnostics" | "log">> {
  if (inProcess)
    return { diagnostics: await (await import("./embedded/compile-job.ts")).compileInProcess(job), log: "" };
  const log = await compileInChild(compiler.executable, job);
  return { diagnostics: parsePrinted(log), log };
}

function reasonOf(error: CompileError): string {
  const first = error.diagnostics.find(({ severity }) => severity === "error");
  return excerpt((error.code === "INTERNAL" || !first ? error.message : first.message).split("\n")[0], 1);
}

async function writeIsolated(source: string, target: string, isolation: Isolation): Promise<void> {
  const { isolate } = await import("@rt/graph/internal");
  await writeFile(target, isolate(await readFile(source, "utf8"), isolation));
}

/** Tries each attempt in turn. Adds a sentence to `fallbacks` for each that it gives up. */
async function compileAttempts(
  request: ModuleRequest,
  output: string,
  options: CompileOptions,
  fallbacks: string[],
): Promise<ModuleDetails> {
  const { label, alias, attempts } = request;
  let failure: CompileError | undefined;
  const compiler = await findCompiler({ signal: options.signal, progress: options.progress });
  for (let index = 0; ; index++) {
    const { description, flags: presetFlags, isolation } = attempts[index];
    const input = isolation ? join(dirname(output), basename(request.input)) : request.input;
    const flags = mergeFlags([...request.targetFlags, ...presetFlags], options.flags ?? []);
    const job = { input, label, alias, name: nameInModule(request, options), flags, output, signal: options.signal };
    const step = `Compiling ${label}${index > 0 || presetFlags.length > 0 ? ` with ${description}` : ""}`;
    try {
      if (isolation) await writeIsolated(request.input, input, isolation);
      return {
        flags,
        fallbacks,
        ...(await runStep(step, options, () => compileOnce(compiler, job, options.inProcess))),
      };
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      // An error names its input, which must still be there.
      if (!isolation) failure = error;
      const next = attempts[index + 1];
      if (!next) throw failure;
      fallbacks.push(
        `${label} does not compile with ${description}, so rt fell back to ${next.description}: ${reasonOf(error)}`,
      );
    } finally {
      if (isolation) await rm(input, { force: true });
    }
  }
}

/** Adds the flags that this program needs, and keeps f64 if the compiler can. */
async function compileProgram(request: ModuleRequest, output: string, options: CompileOptions): Promise<ModuleDetails> {
  const survey = await surveySource(request.input);
  const targets = nameDevices(request.targetFlags, survey.devices);
  const fitted = [...targets.flags, ...(survey.overwritesArguments ? [WRITE_IN_PLACE_FLAG] : [])];
  // The compiler asks for PTX 8.4 there, and so for CUDA 12.4, which only products of f8 need.
  if (fitted.includes("--iree-cuda-target=sm_89") && !survey.mayUseF8)
    fitted.push("--iree-cuda-target-features=+ptx78");
  const compileWith = (demote: boolean, fallbacks: string[]): Promise<ModuleDetails> =>
    compileAttempts({ ...request, targetFlags: [...fitted, `--${DEMOTE_F64}=${demote}`] }, output, options, fallbacks);
  const fallbacks = [...targets.fallbacks];
  try {
    return await compileWith(false, fallbacks);
  } catch (error) {
    const isChosen = [...request.targetFlags, ...(options.flags ?? [])].some((flag) => flagName(flag) === DEMOTE_F64);
    if (error instanceof CompileError && survey.mayUseF64 && !isChosen) {
      const demoted = `${request.label} does not compile with f64, so rt fell back to f32 in its place, in arguments and results too`;
      try {
        return await compileWith(true, [...targets.fallbacks, `${demoted}: ${reasonOf(error)}`]);
      } catch (second) {
        // Then f64 was not the cause, and the first error stands.
        if (!(second instanceof CompileError)) throw second;
      }
    }
    for (const fallback of fallbacks) options.onWarning?.(fallback);
    throw error;
  }
}

/** The cache's entry for an MLIR file's module. */
export async function buildModule(request: ModuleRequest, options: CompileOptions): Promise<Entry<ModuleDetails>> {
  const { input, targetFlags, attempts } = request;
  const { flags = [], cache = true, inProcess = false } = options;
  const digest = await digestFile(input);
  const forThisCpu = [...targetFlags, ...flags].some((flag) => /\bhost\b|^@/.test(flag));
  const allFlags = [...targetFlags, WRITE_IN_PLACE_FLAG, ...attempts.flatMap((attempt) => attempt.flags), ...flags];
  const inputs = {
    // The module names its source, for backtraces, and so does the log.
    source: [digest, nameInModule(request, options), request.alias ?? resolve(input)],
    flags: [RULES_VERSION, targetFlags, attempts, flags, await digestNamedFiles(allFlags), inProcess],
    compiler: await compilerIdentity(options.signal),
    cpu: forThisCpu ? describeHostCpu() : undefined,
    salt: cache && !flags.some((flag) => SIDE_EFFECTS.test(flagName(flag))) ? undefined : randomUUID(),
  };
  async function build(folder: string): Promise<ModuleDetails> {
    const details = await compileProgram(request, join(folder, MODULE_FILE), options);
    await checkUnchanged(input, digest);
    return details;
  }
  return obtainEntry({ inputs, build }, options);
}
