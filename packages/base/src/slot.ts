import { markAsOwn } from "./copies.ts";
import { addon, type External } from "./native.ts";

const MAX_SPARES = 1024;
const spares: Slot[] = [];

/**
 * A numbered place that holds one reference to a native object. Native code checks each number and kind, so a wrong one
 * is an error. A forgotten slot is emptied inside the collection that finds it, even in a loop that never yields.
 * Making that guard costs microseconds, so freed slots are used again: the owner must forget a slot when it frees it.
 */
export class Slot {
  readonly id: number;
  readonly guard: External;

  private constructor() {
    [this.id, this.guard] = addon.newSlot();
  }

  /** An empty slot, for a native function to fill. */
  static take(): Slot {
    return spares.pop() ?? new Slot();
  }

  /** Releases what the slot holds. */
  free(): void {
    addon.clearSlot(this.id);
    if (spares.length < MAX_SPARES) spares.push(this);
  }
}

markAsOwn(Slot);

/** The slot number that never holds anything. */
export const NO_SLOT = 0;
