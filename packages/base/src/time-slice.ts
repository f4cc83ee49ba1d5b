const SLICE_MS = 1;
let sliceEnd: number | undefined;

function endSlice(): void {
  sliceEnd = undefined;
}

/** Whether rt has kept the event loop from turning for long enough. The slice starts at the first call of each turn. */
export function sliceIsOver(): boolean {
  if (sliceEnd !== undefined) return performance.now() > sliceEnd;
  sliceEnd = performance.now() + SLICE_MS;
  setImmediate(endSlice).unref();
  return false;
}

/** Resolves once the event loop has turned. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
