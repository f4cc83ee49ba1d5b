import { RtError } from "@rt/base";

const controller = new AbortController();

/** Aborts once nothing is left that could end an asynchronous wait, so that the wait fails with its backtrace. */
export const stalled: AbortSignal = controller.signal;

/** Node would end with code 0 and no word, were a promise left that nothing can settle. Gives the function that stops watching. */
export function watchForStall(fail: (error: RtError) => void): () => void {
  function onIdle(): void {
    const error = new RtError("ABORTED", "this wait can never end: no queued work is left that could signal its fence");
    if (stalled.aborted) return fail(error);
    controller.abort(error);
    // Another turn, so that this runs again if nobody heard.
    setImmediate(() => {});
  }
  process.on("beforeExit", onIdle);
  return () => process.off("beforeExit", onIdle);
}
