// Its clock is `process.uptime()`, as the first use of `performance` takes milliseconds.
const SLICE_SECONDS = 0.001;
let sliceEnd: number | undefined;

function endSlice(): void {
  sliceEnd = undefined;
}

/** Whether rt has kept the event loop from turning for long enough. The slice starts at the first call of each turn. */
export function sliceIsOver(): boolean {
  if (sliceEnd !== undefined) return process.uptime() > sliceEnd;
  sliceEnd = process.uptime() + SLICE_SECONDS;
  setImmediate(endSlice).unref();
  return false;
}

/** Resolves once the event loop has turned. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
