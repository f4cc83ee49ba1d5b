import { OwnedBytes, type RtError } from "@rt/base";
import { borrow, Handle, invalidArgument, type NativeBytes, toRtError } from "@rt/base/internal";
import type { Attributes, BytecodeVersion, Definition, Dependency } from "./format/definition.ts";
import type { Program } from "./program.ts";
import { arraySource, fileSource, type ImageSource, ownedSource, readProgram, readProgramSync } from "./read-module.ts";

export interface ModuleOptions {
  /** Whether to check the CRC-32 of each part of a zipped module, which reads the whole file. True by default. */
  readonly verifyChecksums?: boolean;
  /** What messages call the module. A file's path by default. */
  readonly label?: string;
}

export interface FunctionInfo {
  /** Without the module's name. */
  readonly name: string;
  /** Arguments and results, a letter each, as in `rI_r`: i32 `i`, i64 `I`, f32 `f`, f64 `F`, reference `r`, none `v`. */
  readonly signature: string;
  /** What the compiler recorded, such as `iree.abi.declaration`. */
  readonly attributes: Attributes;
}

export interface ImportInfo {
  /** With its module, as in `hal.fence.await`. */
  readonly name: string;
  readonly signature: string;
  readonly optional: boolean;
}

export function exportInfo({ functions }: Definition, { name, ordinal }: Definition["exports"][number]): FunctionInfo {
  const { signature, attributes } = functions[ordinal];
  return Object.freeze({ name, signature: signature.text, attributes });
}

function verifiesChecksums(options: ModuleOptions | undefined): boolean {
  const verifyChecksums = options?.verifyChecksums ?? true;
  if (typeof verifyChecksums !== "boolean") throw invalidArgument("verifyChecksums", "a boolean", verifyChecksums);
  return verifyChecksums;
}

function loadingError(thrown: unknown, options: ModuleOptions | undefined, source: unknown): RtError {
  const label = options?.label ?? (typeof source === "string" ? source : undefined);
  return label === undefined ? toRtError(thrown) : toRtError(thrown).withContext(`while loading ${label}`);
}

function sourceOf(source: string | ArrayBufferView | OwnedBytes): ImageSource {
  if (typeof source === "string") return fileSource(source);
  return ArrayBuffer.isView(source)
    ? arraySource(source)
    : ownedSource(borrow<NativeBytes>(source, OwnedBytes, "source"));
}

/** A compiled module, verified when it is made. It has no state, so any number of contexts can share it. */
export class Module extends Handle<Program> {
  readonly name: string;
  readonly version: number;
  readonly bytecodeVersion: BytecodeVersion;
  readonly exports: readonly FunctionInfo[];
  readonly imports: readonly ImportInfo[];
  readonly dependencies: readonly Dependency[];

  private constructor(program: Program) {
    super(program);
    const { definition } = program;
    this.name = definition.name;
    this.version = definition.version;
    this.bytecodeVersion = definition.bytecodeVersion;
    this.exports = definition.exports.map((entry) => exportInfo(definition, entry));
    this.imports = definition.imports.map((entry) => ({ ...entry, signature: entry.signature.text }));
    this.dependencies = [...definition.dependencies];
  }

  /** Another reference to the same module, with a `dispose()` of its own. */
  clone(): Module {
    return new Module(this.target.retain());
  }

  /**
   * Reads a path or bytes, and leaves the slow parts to other threads. The module's memory is read-only: a mapping of
   * the file, or a copy.
   */
  static async load(source: string | ArrayBufferView | OwnedBytes, options?: ModuleOptions): Promise<Module> {
    try {
      const verifyChecksums = verifiesChecksums(options);
      return new Module(await readProgram(sourceOf(source), verifyChecksums));
    } catch (thrown) {
      throw loadingError(thrown, options, source);
    }
  }

  /** Uses `bytes` with no copy, and makes its own reference to them. They stay writable, to a stray kernel too. */
  static wrap(bytes: OwnedBytes, options?: ModuleOptions): Module {
    const open = (): ImageSource => ({
      bytes: borrow<NativeBytes>(bytes, OwnedBytes, "bytes").retain(),
      isCopied: false,
    });
    return Module.loadSync(open, options);
  }

  static copy(bytes: ArrayBufferView, options?: ModuleOptions): Module {
    return Module.loadSync(() => arraySource(bytes), options);
  }

  /** Reads a small file, and maps a large one. */
  static fromFile(path: string, options?: ModuleOptions): Module {
    return Module.loadSync(() => fileSource(path), options, path);
  }

  private static loadSync(open: () => ImageSource, options: ModuleOptions | undefined, path?: string): Module {
    try {
      const verifyChecksums = verifiesChecksums(options);
      return new Module(readProgramSync(open(), verifyChecksums));
    } catch (thrown) {
      throw loadingError(thrown, options, path);
    }
  }
}
