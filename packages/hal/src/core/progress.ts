// Tells JavaScript's waits of the queues' progress. Each is told only of what it waits for.
import { addon, block, onProgress } from "../native.ts";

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
  block[0] = isExpecting ? 1 : 0;
  addon.expectProgress();
}

function writeWatch(semaphoreId: number, value: number, ticket: number): void {
  block[0] = semaphoreId;
  block[1] = value;
  block[2] = ticket;
}

/** Calls `onDue` on the event loop once a semaphore has reached `value`, or failed. Returns what prevents that. */
export function watchSemaphore(semaphoreId: number, value: number, onDue: () => void): () => void {
  const ticket = ++lastTicket;
  watches.set(ticket, onDue);
  writeWatch(semaphoreId, value, ticket);
  addon.watch();
  queuesChanged();
  return () => {
    if (!watches.delete(ticket)) return;
    writeWatch(semaphoreId, value, ticket);
    addon.unwatch();
    queuesChanged();
  };
}

/** Whether the backlog is short, or can get no shorter without JavaScript. It blocks for up to `milliseconds`. */
export function hasRoom(milliseconds: number): boolean {
  block[0] = milliseconds;
  block[1] = SHORT_BACKLOG;
  addon.waitForRoom();
  return block[0] !== 0;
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

onProgress(() => {
  for (let isFull = true; isFull;) {
    addon.takeDue();
    isFull = block[0] === block.length - 1;
    for (const ticket of block.slice(1, 1 + block[0])) {
      const onDue = watches.get(ticket);
      watches.delete(ticket);
      onDue?.();
    }
  }
  reportRoom();
  queuesChanged();
});
