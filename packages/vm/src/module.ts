import { OwnedBytes } from "@rt/base";
import { borrow, Handle, invalidArgument, NativeBytes, toRtError } from "@rt/base/internal";
import type { Attributes, BytecodeVersion, Definition, Dependency } from "./format/definition.ts";
import { loadFile } from "./format/image.ts";
import { Program } from "./program.ts";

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

  /** Uses `bytes` with no copy, and makes its own reference to them. */
  static wrap(bytes: OwnedBytes, options?: ModuleOptions): Module {
    return Module.load(borrow<NativeBytes>(bytes, OwnedBytes, "bytes").retain(), options);
  }

  static copy(bytes: ArrayBufferView, options?: ModuleOptions): Module {
    return Module.load(NativeBytes.copyOf(bytes), options);
  }

  /** Reads a small file, and maps a large one. */
  static fromFile(path: string, options?: ModuleOptions): Module {
    return Module.load(loadFile(path), options, path);
  }

  /** Takes over one reference to `owner`. */
  private static load(owner: NativeBytes, options: ModuleOptions | undefined, path?: string): Module {
    let label = path;
    try {
      label = options?.label ?? path;
      const verifyChecksums = options?.verifyChecksums ?? true;
      if (typeof verifyChecksums !== "boolean") throw invalidArgument("verifyChecksums", "a boolean", verifyChecksums);
      return new Module(new Program(owner, verifyChecksums));
    } catch (thrown) {
      const error = toRtError(thrown);
      throw label === undefined ? error : error.withContext(`while loading ${label}`);
    } finally {
      owner.release();
    }
  }
}
