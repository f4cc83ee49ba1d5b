// Recursion that JavaScript's stack cannot hold goes on in segments: chains of generators, of which only the last is on
// that stack. A function that finds its segment full hands its arguments, and the references among them, to a new one.
import type { LinkedFunction, Resumption } from "./instance.ts";
import { LIMITS } from "./limits.ts";
import { SEGMENT_WORDS, SMALLEST_FRAME, STACK_WORDS, type Invocation } from "./invocation.ts";

/** The last segment has no end of its own, so it runs into the limit of the stack. */
const MAX_SEGMENTS = 1 + Math.ceil((LIMITS.callDepth * SMALLEST_FRAME - STACK_WORDS) / SEGMENT_WORDS);

/** What a full segment yields, in place of a promise. */
class Segment {
  readonly start: (depth: number) => Resumption;

  constructor(thread: Invocation, linked: LinkedFunction, slots: readonly unknown[]) {
    this.start = (depth) => (linked.resumable ?? linked.translateResumable())(thread, depth, ...slots);
  }
}

function* runSegments(thread: Invocation, depth: number, first: Segment): Resumption {
  const segments = [first.start(depth)];
  let outcome: unknown;
  let failed = false;
  while (segments.length > 0) {
    const last = segments.at(-1) as Resumption;
    thread.segmentEnd = segments.length < MAX_SEGMENTS ? depth + SEGMENT_WORDS : Infinity;
    let waits = false;
    try {
      const step: IteratorResult<unknown> = failed ? last.throw(outcome) : last.next(outcome);
      waits = !step.done;
      if (step.done) outcome = step.value;
      else if (step.value instanceof Segment) segments.push(step.value.start(depth));
      else outcome = yield step.value as Promise<unknown>;
      failed = false;
    } catch (thrown) {
      outcome = thrown;
      failed = true;
    }
    if (!waits) segments.pop();
  }
  thread.segmentEnd = SEGMENT_WORDS;
  if (failed) throw outcome;
  return outcome;
}

/** Calls `linked` in a new segment, from its resumable form. */
export function* descend(
  thread: Invocation,
  depth: number,
  linked: LinkedFunction,
  slots: readonly unknown[],
): Generator {
  const segment = new Segment(thread, linked, slots);
  return thread.segmentEnd === SEGMENT_WORDS ? yield* runSegments(thread, depth, segment) : yield segment;
}

/** The same from its plain form. Nothing may wait there, so the check of an import's result refuses any promise. */
export function descendSync(
  thread: Invocation,
  depth: number,
  linked: LinkedFunction,
  slots: readonly unknown[],
): unknown {
  const running = runSegments(thread, depth, new Segment(thread, linked, slots));
  let step = running.next();
  while (!step.done) step = running.next(step.value);
  return step.value;
}
