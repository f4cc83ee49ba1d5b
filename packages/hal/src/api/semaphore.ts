import { RtError } from "@rt/base";
import { checkSize, Handle, toRtError } from "@rt/base/internal";
import { HalFence } from "../core/fence.ts";
import { HalSemaphore } from "../core/semaphore.ts";
import { Fence } from "./fence.ts";

/** A timeline: a number that only grows, or a failure. It works with every device. */
export class Semaphore extends Handle<HalSemaphore> {
  static create(value: number = 0): Semaphore {
    return new Semaphore(new HalSemaphore(checkSize("value", value)));
  }

  /** Its value. Throws its failure. */
  query(): number {
    const state = this.target.query();
    if (typeof state === "number") return state;
    throw state;
  }

  signal(value: number): void {
    const current = this.query();
    if (checkSize("value", value) <= current) {
      throw new RtError("OUT_OF_RANGE", `a semaphore only grows: expected a value above ${current}, but got ${value}`);
    }
    this.target.signal(value);
  }

  /** Fails all that waits for a value not yet reached. The first failure stays. */
  fail(reason: unknown): void {
    const error = toRtError(reason);
    this.target.fail(error);
  }

  /** The fence that is reached when this semaphore is at `value` or past it. */
  at(value: number): Fence {
    checkSize("value", value);
    return new Fence(new HalFence([this.target.retain()], [value]));
  }
}
