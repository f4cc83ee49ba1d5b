// Tells JavaScript's waits of the queues' progress. Each is told only of what it waits for.
import * as native from "../native.ts";

/** By the tickets that native code hands back. */
const watches = new Map<number, () => void>();
let lastTicket = 0;
/** Each is called once the backlog is short. */
const roomWatches = new Set<() => void>();
let isExpecting = false;

/** The backlog at which programs that were held back go on. */
const SHORT_BACKLOG = 1024;

/** To be called when JavaScript has given the queues work, which must then keep Node alive for the watches. */
export function queuesChanged(): void {
  const hasWatches = watches.size + roomWatches.size > 0;
  if (!isExpecting && !hasWatches) return;
  isExpecting = hasWatches;
  native.expectProgress(isExpecting);
}

/** Calls `onDue` on the event loop once a semaphore has reached `value`, or failed. Returns what prevents that. */
export function watchSemaphore(semaphoreId: number, value: number, onDue: () => void): () => void {
  const ticket = ++lastTicket;
  watches.set(ticket, onDue);
  native.watch(semaphoreId, value, ticket);
  queuesChanged();
  return () => {
    if (!watches.delete(ticket)) return;
    native.unwatch(semaphoreId, value, ticket);
    queuesChanged();
  };
}

/** Whether the backlog is short, or can get no shorter without JavaScript. It blocks for up to `milliseconds`. */
export function hasRoom(milliseconds: number): boolean {
  return native.waitForRoom(milliseconds, SHORT_BACKLOG);
}

function reportRoom(): void {
  if (roomWatches.size === 0 || !hasRoom(0)) return;
  const due = [...roomWatches];
  roomWatches.clear();
  for (const onRoom of due) onRoom();
}

/** Calls `onRoom` once `hasRoom`, which may be at once. Returns what prevents that. */
export function watchRoom(onRoom: () => void): () => void {
  roomWatches.add(onRoom);
  // Native code has to know of the watch before it looks, or a change in between would tell nobody.
  queuesChanged();
  reportRoom();
  queuesChanged();
  return () => {
    if (roomWatches.delete(onRoom)) queuesChanged();
  };
}

native.onProgress(() => {
  for (const ticket of native.takeDueTickets()) {
    const onDue = watches.get(ticket);
    watches.delete(ticket);
    onDue?.();
  }
  reportRoom();
  queuesChanged();
});
