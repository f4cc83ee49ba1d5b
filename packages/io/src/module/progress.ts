import type { Parameter, ParameterSet } from "../parameter-set.ts";

export interface LoadProgress {
  /** A parameter counts once, however often it is loaded. */
  readonly loadedBytes: number;
  /** Of all the parameters in the files. A module that uses only some never reaches it. */
  readonly totalBytes: number;
}

export class ProgressMeter {
  private readonly listener: (progress: LoadProgress) => void;
  private readonly loaded = new Map<Parameter, number>();
  private totalBytes = 0;
  private loadedBytes = 0;
  private reportedBytes = 0;

  constructor(set: ParameterSet, listener: (progress: LoadProgress) => void) {
    this.listener = listener;
    for (const { parameters } of set.scopes.values()) {
      for (const { entry } of parameters.values()) this.totalBytes += entry.byteLength;
    }
  }

  count(parameter: Parameter, length: number): void {
    const before = this.loaded.get(parameter) ?? 0;
    const after = Math.min(before + length, parameter.entry.byteLength);
    this.loaded.set(parameter, after);
    this.loadedBytes += after - before;
  }

  report(): void {
    const { listener, loadedBytes, totalBytes } = this;
    if (loadedBytes === this.reportedBytes) return;
    this.reportedBytes = loadedBytes;
    listener({ loadedBytes, totalBytes });
  }
}
