/** Node warns of a leak at a signal's eleventh listener, so all that wait on one signal share one. */
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

function tellAll(this: AbortSignal): void {
  for (const listener of listeners.get(this) ?? []) listener();
}

/** Calls `listener` when `signal` aborts. Returns the function that prevents that. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = listeners.get(signal) ?? new Set();
  if (all.size === 0) {
    listeners.set(signal, all);
    signal.addEventListener("abort", tellAll);
  }
  all.add(listener);
  return () => {
    if (all.delete(listener) && all.size === 0) signal.removeEventListener("abort", tellAll);
  };
}
