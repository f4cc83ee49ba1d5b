import { NO_SLOT, Slot } from "@rt/base/internal";
import { addon, block } from "../native.ts";

/** Stops the work that one call has queued. Pass it as the call's `scope`. */
export class Cancellation {
  private slot: Slot | undefined;

  /** The slot that operations refer to. The first use takes the `block`. */
  share(): number {
    if (!this.slot) {
      const slot = Slot.take();
      block[0] = slot.id;
      addon.createCancellation();
      this.slot = slot;
    }
    return this.slot.id;
  }

  /** Ends the call. With `cancel`, what it has queued fails as soon as it can. */
  end(cancel: boolean): void {
    if (!this.slot) return;
    block[0] = this.slot.id;
    if (cancel) addon.cancel();
    this.slot.free();
    this.slot = undefined;
  }
}

export function cancellationOf(scope: unknown): number {
  return scope instanceof Cancellation ? scope.share() : NO_SLOT;
}
