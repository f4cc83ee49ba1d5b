import { NO_SLOT, Slot } from "@rt/base/internal";
import type { CallFrame } from "@rt/vm/kit";
import * as native from "../native.ts";
import type { HalFence } from "./fence.ts";

/** The lane of work that belongs to no model: `kCommonLane` of native/ready_list.h. */
const COMMON_LANE = 1;
let lanesMade = 0;

/** A number for one model's work. The lanes of a device take turns. */
export function newLane(): number {
  return COMMON_LANE + 1 + (lanesMade++ % 2 ** 31);
}

/** What the queues know of the call that gives them work. It travels as the `scope` of the call's frame. */
export class CallScope {
  readonly lane: number;
  private readonly isCancellable: boolean;
  private cancellation: Slot | undefined = undefined;

  /** One that is not cancellable has no state, so all of a model's calls can share it. */
  constructor(lane: number, isCancellable: boolean) {
    this.lane = lane;
    this.isCancellable = isCancellable;
  }

  /** The slot by which operations join the call's cancellation. */
  share(): number {
    if (!this.isCancellable) return NO_SLOT;
    if (!this.cancellation) {
      const slot = Slot.take();
      native.createCancellation(slot.id);
      this.cancellation = slot;
    }
    return this.cancellation.id;
  }

  /** Hears of each operation that is queued, by the fence that it will signal. */
  noteQueued(_signal: HalFence | null): void {}

  /** Ends the call. With `cancel`, its work that has not started fails at once, and the rest as soon as it can. */
  end(cancel: boolean): void {
    if (!this.cancellation) return;
    if (cancel) native.cancel(this.cancellation.id);
    this.cancellation.free();
    this.cancellation = undefined;
  }
}

const NO_SCOPE = new CallScope(COMMON_LANE, false);

export function scopeOf({ scope }: CallFrame): CallScope {
  return scope instanceof CallScope ? scope : NO_SCOPE;
}
