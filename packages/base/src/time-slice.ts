// Shares the event loop with the application: rt works for a slice of time, and then lets the loop turn.
// Fake timers in an application's tests replace `setImmediate` and `performance`, but not what is used here.
import { scheduler } from "node:timers/promises";
import { Fifo } from "./fifo.ts";

const SLICE_SECONDS = 0.001;
let sliceEnd: number | undefined;
let turn: Promise<void> | undefined;

/** The tasks that wait for a slice. The first lane goes next, and then to the end. None is empty. */
const lanes = new Map<unknown, Fifo<() => void>>();
let isRunningTasks = false;

function afterTurn(): Promise<void> {
  return (turn ??= scheduler.yield().then(() => (turn = sliceEnd = undefined)));
}

/** Whether rt has kept the event loop from turning for long enough. The slice starts at the first call of each turn. */
export function sliceIsOver(): boolean {
  if (sliceEnd !== undefined) return process.uptime() > sliceEnd;
  sliceEnd = process.uptime() + SLICE_SECONDS;
  void afterTurn();
  return false;
}

async function runTasks(): Promise<void> {
  isRunningTasks = true;
  for (const [lane, tasks] of lanes) {
    while (sliceIsOver()) await afterTurn();
    const task = tasks.shift() as () => void;
    lanes.delete(lane);
    if (tasks.length > 0) lanes.set(lane, tasks);
    task();
    // What the task has resolved runs now, so that the next look at the clock sees its time.
    await undefined;
  }
  isRunningTasks = false;
}

/** Runs `task`, which must not throw, as soon as a slice has time for it. A lane keeps its order, and lanes take turns. */
export function schedule(task: () => void, lane?: unknown): void {
  let tasks = lanes.get(lane);
  if (!tasks) lanes.set(lane, (tasks = new Fifo()));
  tasks.push(task);
  if (!isRunningTasks) void runTasks();
}

/** Whether new work of `lane` has to go through `schedule`, for lack of time or to keep its order. */
export function mustWait(lane: unknown): boolean {
  return sliceIsOver() || (isRunningTasks && lanes.has(lane));
}

/** Resolves once the event loop has turned, and a slice has time. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => void afterTurn().then(() => schedule(resolve, nextTurn)));
}
