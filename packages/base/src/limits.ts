// What stops a call or a wait early: an AbortSignal and a deadline.
import { abortError, invalidArgument, RtError } from "./errors.ts";
import { schedule } from "./time-slice.ts";

export interface WaitOptions {
  readonly signal?: AbortSignal;
  /** In milliseconds. */
  readonly timeout?: number;
}

export interface Limits {
  /** On the clock of `performance.now()`. Infinity where there is none. */
  readonly deadline: number;
  readonly signal: AbortSignal | undefined;
}

export const NO_LIMITS: Limits = { deadline: Infinity, signal: undefined };

const MAX_TIMER_MS = 2 ** 31 - 1;
/** As they were before any test of the application could fake them. */
const { setTimeout, clearTimeout } = globalThis;

export function limitsOf(options: WaitOptions | undefined): Limits {
  if (options === undefined) return NO_LIMITS;
  if (typeof options !== "object" || options === null) throw invalidArgument("options", "an object", options);
  if ("aborted" in options) throw invalidArgument("options", "{ signal }", options);
  const { signal, timeout = Infinity } = options;
  if (typeof timeout !== "number" || !(timeout >= 0)) throw invalidArgument("timeout", "milliseconds from 0", timeout);
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    throw invalidArgument("signal", "an AbortSignal", signal);
  }
  if (timeout === Infinity) return signal ? { deadline: Infinity, signal } : NO_LIMITS;
  return { deadline: performance.now() + timeout, signal };
}

/** As native functions take it: -1 where there is no limit. */
export function millisecondsLeft(deadline: number): number {
  return deadline === Infinity ? -1 : Math.max(deadline - performance.now(), 0);
}

export function timeoutError(): RtError {
  return new RtError("DEADLINE_EXCEEDED", "the time limit passed before the work ended");
}

export function checkLimits({ signal, deadline }: Limits): void {
  if (signal?.aborted) throw abortError(signal);
  if (deadline !== Infinity && performance.now() >= deadline) throw timeoutError();
}

/** Node warns of a leak at a signal's eleventh listener, so all that wait on one signal share one. */
const abortListeners = new WeakMap<AbortSignal, Set<() => void>>();

function tellListeners(this: AbortSignal): void {
  for (const listener of abortListeners.get(this) ?? []) listener();
}

/** Returns the function that removes the listener. */
function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = abortListeners.get(signal) ?? new Set();
  if (all.size === 0) {
    abortListeners.set(signal, all);
    signal.addEventListener("abort", tellListeners);
  }
  all.add(listener);
  return () => {
    if (all.delete(listener) && all.size === 0) signal.removeEventListener("abort", tellListeners);
  };
}

/** Ends a wait, or fails it. It returns false where the wait had ended before. */
export type EndWait = (error?: unknown) => boolean;

/**
 * A wait that `begin` sets up and arranges to end. Where the limits come first it rejects, and calls the function that
 * `begin` returned.
 */
export function waitWithin({ signal, deadline }: Limits, begin: (end: EndWait) => (() => void) | void): Promise<void> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    let isPending = true;
    const close = (): boolean => {
      if (!isPending) return false;
      isPending = false;
      forgetSignal?.();
      if (timer) clearTimeout(timer);
      return true;
    };
    const giveUp = (makeError: () => RtError): void => {
      close();
      undo?.();
      // Thousands of waits may share one signal or one deadline.
      schedule(() => reject(makeError()), waitWithin);
    };
    const forgetSignal = signal && onAbort(signal, () => giveUp(() => abortError(signal)));
    const left = Math.ceil(millisecondsLeft(deadline));
    const timer = left >= 0 && left <= MAX_TIMER_MS ? setTimeout(giveUp, left, timeoutError) : undefined;
    const undo = begin((error) => {
      if (!close()) return false;
      if (error === undefined) resolve();
      else reject(error);
      return true;
    });
  });
}
