// The program of a worker thread: it runs the workgroups of vmvx dispatches over their bindings' memory.
import { workerData } from "node:worker_threads";
import { OwnedBytes, RtError } from "@rt/base";
import { NativeBytes, Slot, statusNumberOf, toRtError } from "@rt/base/internal";
import type { CallFrame } from "@rt/vm/kit";
import { Kernels } from "./kernels.ts";
import { type JobFields, vmvxAddon } from "./native.ts";
import { startWorker } from "./threads.ts";

/** Node frees what is left of detached views only when the event loop turns. */
const JOBS_PER_TURN = 256;
const GROWTH_CHECK_PERIOD_MS = 10;

const pool = workerData as number;
const programs = new Map<number, Kernels>();
let nextGrowthCheck = 0;

/** Workers start each other, since the thread that owns the pool may be blocked in a synchronous call. */
function growIfBehind(): void {
  const now = performance.now();
  if (now < nextGrowthCheck) return;
  nextGrowthCheck = now + GROWTH_CHECK_PERIOD_MS;
  if (vmvxAddon.reserveWorker()) startWorker(pool);
}

/** The VM reads `aborted` now and then in loops. No event could set it, as this thread is busy running them. */
const signal = Object.defineProperties(new AbortController().signal, {
  aborted: {
    get(): boolean {
      growIfBehind();
      return vmvxAddon.isStopped();
    },
  },
  reason: { value: new RtError("CANCELLED", "the dispatch was stopped") },
});
const frame: CallFrame = { blocking: true, deadline: Infinity, signal, scope: undefined };

function claim(): number {
  const workgroup = vmvxAddon.claimWorkgroup();
  if (workgroup > 0) growIfBehind();
  return workgroup;
}

function loadProgram(id: number): Kernels {
  forgetFreedPrograms();
  const slot = Slot.take();
  using image = new OwnedBytes(new NativeBytes(slot, vmvxAddon.programImage(slot.id)));
  const kernels = new Kernels(image, vmvxAddon.programConstants(), frame);
  programs.set(id, kernels);
  return kernels;
}

function forgetFreedPrograms(): void {
  for (const [id, kernels] of programs) {
    if (vmvxAddon.hasProgram(id)) continue;
    programs.delete(id);
    kernels.dispose();
  }
}

function runJob([programId, ordinal, countX, countY, countZ, constants, ...bindings]: JobFields): void {
  const kernels = programs.get(programId) ?? loadProgram(programId);
  kernels.run({ ordinal, workgroupCount: [countX, countY, countZ], constants, bindings }, claim, frame);
}

/** Gives false where there was none. */
function serveOneJob(): boolean {
  try {
    const job = vmvxAddon.takeJob();
    if (!job) return false;
    runJob(job);
    vmvxAddon.leaveJob(0, "");
  } catch (thrown) {
    const { code, message, backtrace } = toRtError(thrown);
    const location = backtrace.find((caller) => caller.location)?.location;
    vmvxAddon.leaveJob(statusNumberOf(code), location ? `${message} (${location})` : message);
  }
  return true;
}

function serve(): void {
  for (let served = 0; served < JOBS_PER_TURN; served++) {
    if (!serveOneJob()) return forgetFreedPrograms();
  }
  setImmediate(serve);
}

vmvxAddon.joinPool(pool, serve);
serve();
