import { borrow, invalidArgument, limitsOf, toRtError, type WaitOptions } from "@rt/base/internal";
import { defineHandle } from "@rt/vm/internal";
import { Ref } from "@rt/vm/kit";
import { HalFence } from "../core/fence.ts";
import { waitAsync, waitSync } from "../core/waits.ts";

/** A value on each of some semaphores: what queued work waits for and signals. */
export class Fence extends Ref<HalFence> {
  /** A fence on a semaphore of its own, to be signalled once. */
  static create(): Fence {
    return new Fence(HalFence.create());
  }

  /** The fence that is reached when all of `fences` are. */
  static join(fences: readonly Fence[]): Fence {
    if (!Array.isArray(fences)) throw invalidArgument("fences", "an array", fences);
    const joined = HalFence.join(Array.from(fences, (fence) => borrow<HalFence>(fence, Fence, "a fence")));
    return new Fence(joined ?? new HalFence([], []));
  }

  /** Whether it has been reached. Throws the failure that prevents that. */
  query(): boolean {
    const state = this.target.reached();
    if (typeof state === "boolean") return state;
    throw state;
  }

  signal(): void {
    this.target.signal();
  }

  /** Fails its semaphores, and so all that waits for them. */
  fail(reason: unknown): void {
    const error = toRtError(reason);
    this.target.fail(error);
  }

  async wait(options?: WaitOptions): Promise<void> {
    const limits = limitsOf(options);
    return waitAsync(this.target, limits);
  }

  /** Throws FAILED_PRECONDITION, instead of hanging, where only this thread could end the wait. */
  waitSync(options?: WaitOptions): void {
    const limits = limitsOf(options);
    waitSync(this.target, limits);
  }
}

defineHandle(HalFence, Fence);
