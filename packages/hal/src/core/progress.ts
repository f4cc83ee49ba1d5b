import { addon, block, onProgress } from "../native.ts";

/** Each is called when the queues have moved on, and says whether it is done waiting. */
const watchers = new Set<() => boolean>();
let expecting = false;

/** To be called when JavaScript has given the queues work, which must then keep Node alive for the watchers. */
export function queuesChanged(): void {
  if (!expecting && watchers.size === 0) return;
  expecting = watchers.size > 0;
  block[0] = expecting ? 1 : 0;
  addon.expectProgress();
}

/** Calls `isDone` now and after each step of the queues, until it is. Returns the function that stops this early. */
export function watch(isDone: () => boolean): () => void {
  watchers.add(isDone);
  // Native code has to know of the watcher before it looks, or a change in between would tell nobody.
  queuesChanged();
  const stop = (): void => {
    if (watchers.delete(isDone)) queuesChanged();
  };
  if (isDone()) stop();
  return stop;
}

onProgress(() => {
  for (const isDone of watchers) if (isDone()) watchers.delete(isDone);
  queuesChanged();
});
