import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { RtError } from "@rt/base";
import type { WorkOptions } from "../progress.ts";
import type { Wheel } from "./download.ts";
import { installWheel } from "./wheel.ts";

/** The release of IREE's compiler that rt downloads. */
export const COMPILER_VERSION = "3.14.0";

const BUILDS = {
  x86_64: {
    "cp312-abi3": "df19f8598fd90bdbdd5b5bc2aebb96a9b9059cbf2fb740c874eff4baea7c0955",
    "cp311-cp311": "11baa09ea95f642803079e3e857dc270c6e3c56c752d9bb01dee93587dc6dc96",
    "cp310-cp310": "2993ccbb0e6c15578557745b55f60eb564055dcfd4280633d9378d780db18c7b",
    "cp313-cp313t": "ac1d24fd0af8eb08bfcbf778aad0d752da2843c308f04ffbeb422669c2308166",
  },
  aarch64: {
    "cp312-abi3": "c423147631b93919abca5cb4a8b5d709970bc8c1ff07e770ecbdc39c2b5d4adb",
    "cp311-cp311": "5effffdcdd59b8c92a54bab706bd62eafc8d66eb6e5a1285694cd20fedf16ab8",
    "cp310-cp310": "a9bfa552d9a7b3bf2a066f327a9b85f59ebcb7c8ec995fe4508958771bd4b4b1",
  },
};
const MACHINE = process.arch === "arm64" ? "aarch64" : "x86_64";

/** Each build for a machine holds the same compiler. A mirror may have only one of them. */
const HASHES: Readonly<Record<string, string>> = BUILDS[MACHINE];

/** Where the wheel keeps its programs. */
export const PROGRAMS_FOLDER = "iree/compiler/_mlir_libs";

function compilerWheel(): Wheel {
  const platform = `manylinux_2_27_${MACHINE}.manylinux_2_28_${MACHINE}`;
  const nameOf = (tag: string): string => `iree_base_compiler-${COMPILER_VERSION}-${tag}-${platform}.whl`;
  return {
    project: "iree-base-compiler",
    version: COMPILER_VERSION,
    files: Object.fromEntries(Object.entries(HASHES).map(([tag, hash]) => [nameOf(tag), hash])),
    advice: "Or set RT_IREE_COMPILER to an iree-compile that you already have.",
  };
}

export interface Compiler {
  /** The path of `iree-compile`. */
  readonly executable: string;
  /** The path of `libIREECompiler.so`, where this copy has one. */
  readonly library?: string;
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function compilerAt(executable: string): Compiler {
  const folder = dirname(realpathSync(executable));
  const places = [folder, join(folder, "../lib")];
  return { executable, library: places.map((place) => join(place, "libIREECompiler.so")).find(existsSync) };
}

/** The copy that RT_IREE_COMPILER names: the program, a name on PATH, its library, or a folder that holds it. */
export function namedCompiler(): Compiler | undefined {
  const named = process.env.RT_IREE_COMPILER;
  if (!named) return undefined;
  const path = resolve(named);
  const candidates = [
    path.endsWith(".so") ? join(dirname(path), "iree-compile") : path,
    ...[".", "bin", "tools", PROGRAMS_FOLDER].map((folder) => join(path, folder, "iree-compile")),
    ...(named.includes("/") ? [] : (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder, named))),
  ];
  const executable = candidates.find(isProgram);
  if (executable) return compilerAt(executable);
  throw new RtError(
    "NOT_FOUND",
    `RT_IREE_COMPILER is "${named}", but no iree-compile that can be run is there. ` +
      `Set it to that program's path, or unset it to have rt download release ${COMPILER_VERSION}.`,
  );
}

/** The compiler that rt uses: the one that RT_IREE_COMPILER names, or else the pinned one, which a first use downloads. */
export async function findCompiler(options: WorkOptions = {}): Promise<Compiler> {
  const named = namedCompiler();
  if (named) return named;
  return compilerAt(join(await installWheel(compilerWheel(), options), PROGRAMS_FOLDER, "iree-compile"));
}
