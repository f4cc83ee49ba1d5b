import { baseTable, type External, loadAddon } from "@rt/base/internal";
import { PACKAGE_FOLDER } from "../folders.ts";

/** How a job on the compiler's thread ended. */
export interface JobResult {
  readonly succeeded: boolean;
  /** What the compiler returned as an error, or the flags that were asked for. */
  readonly text: string;
  /** Each message after the digit of its severity. */
  readonly diagnostics: readonly string[];
}

/** Numbers are the ids of slots. A job holds what it uses, and fills the slot that it names first. */
export interface BridgeAddon {
  /** `flags` are each ended by a NUL. The result's text is every flag in effect, in the same form. */
  createSession(session: number, library: string, flags: string): Promise<JobResult>;
  /** The bytes end with a NUL. */
  createSource(source: number, session: number, bytes: number, name: string): Promise<JobResult>;
  parse(invocation: number, source: number): Promise<JobResult>;
  compile(invocation: number, from: string, to: string): Promise<JobResult>;
  write(output: number, invocation: number, format: "module" | "ir"): Promise<JobResult>;
  /** See native/nvrtc.h. Gives the PTX. */
  compileCuda(libraries: readonly string[], source: string, options: readonly string[]): Promise<string>;
  /** The size of what `write` wrote. It also tells the collector. */
  measure(output: number): number;
  /** See native/file_lock.h. */
  tryLockByte(descriptor: number, offset: number, exclusive: boolean): number;
}

let addon: BridgeAddon | undefined;

export function bridgeAddon(): BridgeAddon {
  return (addon ??= loadAddon<{ initialize(base: External): BridgeAddon }>(
    PACKAGE_FOLDER,
    "rt_compiler_bridge",
  ).initialize(baseTable));
}
