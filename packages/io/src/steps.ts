// One body of code for blocking and non-blocking calls: a generator yields each slow step in both forms.
import { type CallFrame, checkLimits, nextTurn, sliceIsOver, Suspension, toRtError } from "@rt/vm/kit";

interface Step {
  readonly blocking: () => unknown;
  readonly later: () => Promise<unknown>;
}

export type Steps<Result = void> = Generator<Step, Result, unknown>;

export function* step<Result>(blocking: () => Result, later: () => Promise<Result>): Steps<Result> {
  return (yield { blocking, later }) as Result;
}

const NO_STEPS: readonly Step[] = [];
const PAUSE: readonly Step[] = [{ blocking: () => {}, later: nextTurn }];

/** Lets the event loop turn where it has waited long enough. In a loop of short items, pass their count so far. */
export function pauseIfDue(count: number = 0): Iterable<Step> {
  return count % 64 === 0 && sliceIsOver() ? PAUSE : NO_STEPS;
}

function finishBlocking<Result>(frame: CallFrame, steps: Steps<Result>, first: Step): Result {
  for (let next: IteratorResult<Step, Result> = { value: first }; ;) {
    if (next.done) return next.value;
    let value: unknown;
    try {
      checkLimits(frame);
      value = next.value.blocking();
    } catch (error) {
      next = steps.throw(toRtError(error));
      continue;
    }
    next = steps.next(value);
  }
}

async function finishLater<Result>(frame: CallFrame, steps: Steps<Result>, first: Step): Promise<Result> {
  const take = async ({ later }: Step): Promise<unknown> => {
    checkLimits(frame);
    return later();
  };
  let next: IteratorResult<Step, Result> = { value: first };
  while (!next.done) {
    next = await take(next.value).then(
      (value) => steps.next(value),
      (error: unknown) => steps.throw(toRtError(error)),
    );
  }
  return next.value;
}

/** What a host function returns: the result, or a suspension where the call may not block and a step needs time. */
export function runSteps<Result>(frame: CallFrame, steps: Steps<Result>): Result | Suspension<Result> {
  const first = steps.next();
  if (first.done) return first.value;
  if (frame.blocking) return finishBlocking(frame, steps, first.value);
  return new Suspension(finishLater(frame, steps, first.value));
}
