// IREE's compiler and the peer's tools, for tests and benchmarks. Each function gives a path, and caches on disk.
// From a shell: `pnpm tsx test/support/toolchain.ts compiler [VERSION]`, or a tool's name in place of `compiler`.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { COMPILER_VERSION, findCompiler } from "@rt/compiler-bridge";
import {
  cacheFolder,
  describeHostCpu,
  ensureFolder,
  installWheel,
  PROGRAMS_FOLDER,
} from "@rt/compiler-bridge/internal";
import { succeed } from "./run-process.ts";

/** As the compiler spells it in an executable's format. */
export const ARCHITECTURE: string = process.arch === "arm64" ? "arm_64" : "x86_64";

/** The flags that test/cases/run.mjs uses for llvm-cpu. */
export const CPU_FLAGS: readonly string[] = [
  "--iree-hal-target-device=local",
  "--iree-hal-local-target-device-backends=llvm-cpu",
  ...(process.env.RT_TEST_ARM64_NODE
    ? ["--iree-llvmcpu-target-triple=aarch64-linux-gnu", "--iree-llvmcpu-target-cpu=generic"]
    : ["--iree-llvmcpu-target-cpu=host"]),
  "--iree-input-demote-f64-to-f32=false",
];

/** The folder of the toy models of iree-test-suites, which are not in this repository. */
export const MODEL_CASES: string = process.env.RT_MODEL_CASES ?? "/nonexistent";

/** Each minor release whose modules rt runs. */
export const RELEASES: string[] = Array.from({ length: 14 }, (_, index) => `3.${index + 1}`);

const HASHES = JSON.parse(readFileSync(join(import.meta.dirname, "wheels.json"), "utf8")) as Record<string, string>;

/** Takes `3.9` for `3.9.0`. */
function fullVersion(version: string): string {
  return version.split(".").length === 2 ? `${version}.0` : version;
}

function install(project: string, version: string): Promise<string> {
  const files = Object.entries(HASHES).filter(([name]) =>
    name.startsWith(`${project.replaceAll("-", "_")}-${version}-`),
  );
  if (files.length === 0) throw new Error(`test/support/wheels.json has no hash for ${project} ${version}`);
  return installWheel({ project, version, files: Object.fromEntries(files) });
}

/** `iree-compile` of a release. The default is the one that rt itself uses. */
export async function compilerPath(version: string = COMPILER_VERSION): Promise<string> {
  if (fullVersion(version) === COMPILER_VERSION) return (await findCompiler()).executable;
  return join(await install("iree-base-compiler", fullVersion(version)), PROGRAMS_FOLDER, "iree-compile");
}

/** A tool of IREE's runtime, such as `iree-run-module`. */
export async function peerTool(name: string, version: string = COMPILER_VERSION): Promise<string> {
  const path = join(await install("iree-base-runtime", fullVersion(version)), "iree/_runtime_libs", name);
  if (!existsSync(path)) throw new Error(`iree-base-runtime ${version} has no tool named ${name}`);
  return path;
}

/** Compiles MLIR to a .vmfb. `flags` replace the default ones. Source locations name text `model.mlir`. */
export async function compileFixture(
  source: string | { readonly text: string },
  flags: readonly string[] = CPU_FLAGS,
  version: string = COMPILER_VERSION,
): Promise<string> {
  const compiler = await compilerPath(version);
  const input = typeof source === "string" ? resolve(source) : "model.mlir";
  const content = typeof source === "string" ? readFileSync(input) : source.text;
  const identity = [realpathSync(compiler), statSync(compiler).mtimeMs, describeHostCpu(), input, flags];
  const key = createHash("sha256").update(JSON.stringify(identity)).update(content).digest("hex");
  const folder = join(cacheFolder(), "fixtures", key.slice(0, 32));
  async function fill(cwd: string): Promise<void> {
    if (typeof source !== "string") writeFileSync(join(cwd, input), content);
    await succeed([compiler, input, ...flags, "-o", "model.vmfb"], { cwd, seconds: 1800 });
  }
  await ensureFolder(folder, { isComplete: (path) => existsSync(join(path, "model.vmfb")), fill }, {});
  return join(folder, "model.vmfb");
}

async function printPath([name, version]: string[]): Promise<void> {
  if (!name) throw new Error("usage: toolchain.ts compiler|iree-run-module|iree-benchmark-module|... [VERSION]");
  console.log(await (name === "compiler" ? compilerPath(version) : peerTool(name, version)));
}

if (process.argv[1] === import.meta.filename) {
  printPath(process.argv.slice(2)).catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}
