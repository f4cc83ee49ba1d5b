import { RtError } from "./errors.ts";

/**
 * An object with several owners inside rt. It starts with one reference, its maker's. The count only makes freeing
 * prompt: native memory also hangs on a `Slot`, so a missed release waits for the collector and an extra one throws.
 */
export abstract class Shared {
  private references = 1;

  get alive(): boolean {
    return this.references > 0;
  }

  retain(): this {
    if (this.references <= 0) throw this.freedError();
    this.references++;
    return this;
  }

  release(): void {
    if (--this.references > 0) return;
    if (this.references < 0) throw this.freedError();
    this.destroy();
  }

  /** Gives up what this object holds. Runs once, and does not throw. */
  protected abstract destroy(): void;

  private freedError(): RtError {
    return new RtError(
      "FAILED_PRECONDITION",
      `a ${this.constructor.name} was used after its last reference was released`,
    );
  }
}
