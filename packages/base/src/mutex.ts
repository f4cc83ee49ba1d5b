import { Fifo } from "./fifo.ts";
import { checkLimits, type EndWait, type Limits, waitWithin } from "./limits.ts";

/** Lets one caller at a time through, in the order of arrival. */
export class Mutex {
  private locked = false;
  private readonly waiters = new Fifo<EndWait>();

  get isLocked(): boolean {
    return this.locked;
  }

  /** Gives a promise only where the caller has to wait. */
  lock(limits: Limits): Promise<void> | undefined {
    checkLimits(limits);
    if (this.locked) return waitWithin(limits, (admit) => this.waiters.push(admit));
    this.locked = true;
    return undefined;
  }

  unlock(): void {
    // Waiters that timed out or were aborted are still in the queue.
    while (this.waiters.length > 0) if (this.waiters.shift()?.()) return;
    this.locked = false;
  }
}
