import type { RtError } from "@rt/base";
import { Slot, statusNumberOf } from "@rt/base/internal";
import * as native from "../native.ts";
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

  /** Gives it a native half. */
  share(): void {
    if (this.slot || !this.alive) return;
    const slot = Slot.take();
    native.createSemaphore(slot.id, this.value);
    this.slot = slot;
    if (this.failure) this.failNatively(this.failure);
  }

  /** Its value, or its failure. */
  query(): number | RtError {
    if (this.slot && !this.failure) ({ value: this.value, failure: this.failure } = native.query(this.slot.id));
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
      native.signal(this.slot.id, value);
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
    native.fail(this.id, statusNumberOf(error.code), error.message);
    // Queued work may have moved it on since the last query.
    this.value = native.query(this.id).value;
    queuesChanged();
  }
}
