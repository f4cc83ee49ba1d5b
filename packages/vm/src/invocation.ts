import { RtError } from "@rt/base";
import { checkLimits, nextTurn, sliceIsOver } from "@rt/base/internal";
import type { CallFrame } from "./host-module.ts";
import { LIMITS } from "./limits.ts";

/** What a call may burn between two looks at the clock. Each back edge burns the instructions that it jumps over. */
export const FULL_TANK = 10_000;

/** The least that a frame counts for, in words of JavaScript's stack. */
export const SMALLEST_FRAME = 64;
/** Half of Node's default stack. */
export const STACK_WORDS: number = 64_000;
/** How much of it recursion takes before it goes on in a new segment. */
export const SEGMENT_WORDS: number = STACK_WORDS / 4;

export function tooDeep(): RtError {
  const limit = `about ${LIMITS.callDepth} recursive calls, or fewer of functions with many registers`;
  return new RtError("RESOURCE_EXHAUSTED", `the program's calls nest deeper than the limit of ${limit}`);
}

/** One call from outside, which every function on its way gets. */
export class Invocation {
  readonly frame: CallFrame;
  fuel: number = FULL_TANK;
  /** The depth past which a recursive function starts a new segment. */
  segmentEnd: number = SEGMENT_WORDS;

  constructor(frame: CallFrame) {
    this.frame = frame;
  }

  /** Throws where the call has to stop. */
  check(): void {
    this.fuel = FULL_TANK;
    checkLimits(this.frame);
  }

  /** Also says whether it is time to `pause`. */
  checkAndAsk(): boolean {
    this.check();
    return !this.frame.blocking && sliceIsOver();
  }

  /** A blocking call runs resumable code too, in its segments. */
  pause(): Promise<void> | void {
    return this.frame.blocking ? this.check() : nextTurn().then(() => this.check());
  }
}
