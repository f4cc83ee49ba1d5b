import { type CompiledSource, OwnedBytes, Resource } from "@rt/base";
import { borrow, type NativeBytes } from "@rt/base/internal";
import type { Diagnostic } from "./diagnostics.ts";

/** What the compiler wrote. `load` of @rt/runtime takes it. */
export class Output extends Resource implements CompiledSource {
  readonly #bytes: OwnedBytes;

  /** It owns `bytes` from now on, and disposes them with itself. */
  constructor(bytes: OwnedBytes) {
    super();
    this.#bytes = bytes;
  }

  /** The bytes, 64-byte aligned and not copied. They stay valid when the output is disposed. */
  map(): OwnedBytes {
    this.assertLive();
    return new OwnedBytes(borrow<NativeBytes>(this.#bytes, OwnedBytes, "the output").retain());
  }

  protected override onDispose(): void {
    this.#bytes.dispose();
  }
}

export type CompileReport = Omit<CompiledModule, keyof Output>;

/** What `compile` gives. Its files stay in the cache at least until it is disposed. */
export class CompiledModule extends Output {
  /** The .vmfb file. */
  readonly path: string;
  /** The files of weights that the module needs, by scope. Only an ONNX model has any. */
  readonly parameters: Readonly<Record<string, readonly string[]>>;
  /** All the flags that made it. */
  readonly flags: readonly string[];
  /** A sentence for each thing that was done otherwise than asked, such as a preset that failed. */
  readonly fallbacks: readonly string[];
  /** The compiler's warnings and remarks. */
  readonly diagnostics: readonly Diagnostic[];
  /** All that the compiler printed. */
  readonly log: string;
  /** Whether it came from the cache. */
  readonly cached: boolean;
  readonly #release: () => void;

  constructor(report: CompileReport, release: () => void) {
    super(OwnedBytes.mapFile(report.path));
    this.path = report.path;
    this.parameters = report.parameters;
    this.flags = report.flags;
    this.fallbacks = report.fallbacks;
    this.diagnostics = report.diagnostics;
    this.log = report.log;
    this.cached = report.cached;
    this.#release = release;
  }

  protected override onDispose(): void {
    super.onDispose();
    this.#release();
  }
}
