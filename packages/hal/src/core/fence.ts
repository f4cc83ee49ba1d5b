import type { RtError } from "@rt/base";
import { VmObject } from "@rt/vm/kit";
import { HalSemaphore } from "./semaphore.ts";

const FIRST_VALUE: readonly number[] = [1];

/** A value on each of some semaphores. Where a fence is optional, null is one that has been reached. */
export class HalFence extends VmObject {
  readonly values: readonly number[];
  /** Most fences are signalled as soon as they are made, so one is only `isSignalled` until its semaphore is asked for. */
  private made: readonly HalSemaphore[] | undefined;
  private isSignalled = false;

  /** Takes over a reference to each semaphore. */
  constructor(semaphores: readonly HalSemaphore[] | undefined, values: readonly number[]) {
    super();
    this.made = semaphores;
    this.values = values;
  }

  /** A fence on a new semaphore of its own. */
  static create(): HalFence {
    return new HalFence(undefined, FIRST_VALUE);
  }

  get semaphores(): readonly HalSemaphore[] {
    return (this.made ??= [new HalSemaphore(this.isSignalled ? 1 : 0)]);
  }

  /** The fence that is reached when all of `fences` are. */
  static join(fences: readonly (HalFence | null)[]): HalFence | null {
    let latest: Map<HalSemaphore, number> | undefined;
    for (let place = 0; place < fences.length; place++) {
      const fence = fences[place];
      if (!fence || fence.isSignalled) continue;
      for (let index = 0; index < fence.semaphores.length; index++) {
        const semaphore = fence.semaphores[index];
        if (semaphore.reached(fence.values[index]) === true) continue;
        latest ??= new Map();
        latest.set(semaphore, Math.max(fence.values[index], latest.get(semaphore) ?? 0));
      }
    }
    if (!latest) return null;
    return new HalFence(
      Array.from(latest.keys(), (semaphore) => semaphore.retain()),
      [...latest.values()],
    );
  }

  override get typeName(): string {
    return "hal.fence";
  }

  /** Whether it has been reached, or the failure that prevents that. */
  reached(): boolean | RtError {
    if (this.isSignalled || !this.made) return this.isSignalled;
    let all = true;
    for (let index = 0; index < this.semaphores.length; index++) {
      const state = this.semaphores[index].reached(this.values[index]);
      if (state === false) all = false;
      else if (state !== true) return state;
    }
    return all;
  }

  signal(): void {
    const { made } = this;
    if (!made) this.isSignalled = true;
    else for (let index = 0; index < made.length; index++) made[index].signal(this.values[index]);
  }

  fail(error: RtError): void {
    for (const semaphore of this.semaphores) semaphore.fail(error);
  }

  /** See `HalSemaphore.share`. */
  share(): void {
    for (const semaphore of this.semaphores) semaphore.share();
  }

  protected override destroy(): void {
    const { made } = this;
    for (let index = 0; made && index < made.length; index++) made[index].release();
  }
}
