import type { RtError } from "@rt/base";
import { Slot, statusNumberOf } from "@rt/base/internal";
import { addon, block } from "../native.ts";
import { NativeObject } from "./native-object.ts";
import { queuesChanged } from "./progress.ts";

/**
 * A timeline: a number that only grows, or a failure. Most are signalled before anything waits for them, so one lives in
 * JavaScript alone until a queue or a waiter needs it.
 */
export class HalSemaphore extends NativeObject {
  /** The least that it is known to have reached. */
  private value: number;
  private failure: RtError | undefined = undefined;

  constructor(value: number) {
    super(undefined);
    this.value = value;
  }

  override get typeName(): string {
    return "hal.semaphore";
  }

  /** Gives it a native half. This uses the `block`, so it comes before any other number is written there. */
  share(): void {
    if (this.slot || !this.alive) return;
    const slot = Slot.take();
    block[0] = slot.id;
    block[1] = this.value;
    addon.createSemaphore();
    this.slot = slot;
    if (this.failure) this.failNatively(this.failure);
  }

  /** Its value, or its failure. */
  query(): number | RtError {
    if (this.slot && !this.failure) {
      block[0] = this.slot.id;
      this.failure = addon.query();
      this.value = block[0];
    }
    return this.failure ?? this.value;
  }

  /** A value that was reached before a failure stays reached. */
  reached(value: number): boolean | RtError {
    if (this.value < value) this.query();
    return this.value >= value || (this.failure ?? false);
  }

  /** Does nothing after a failure, or where it is past `value`. */
  signal(value: number): void {
    if (this.slot) {
      block[0] = this.slot.id;
      block[1] = value;
      addon.signal();
      queuesChanged();
    } else if (!this.failure && value > this.value) {
      this.value = value;
    }
  }

  /** The first failure stays. */
  fail(error: RtError): void {
    if (typeof this.query() !== "number") return;
    this.failure = error;
    if (this.slot) this.failNatively(error);
  }

  private failNatively(error: RtError): void {
    block[0] = this.id;
    block[1] = statusNumberOf(error.code);
    addon.fail(error.message);
    // Queued work may have moved it on since the last query.
    block[0] = this.id;
    addon.query();
    this.value = block[0];
    queuesChanged();
  }
}
