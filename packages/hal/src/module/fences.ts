import { RtError } from "@rt/base";
import { checkLimits, statusCodeOf, statusNumberOf } from "@rt/base/internal";
import { type CallFrame, type I64, Suspension } from "@rt/vm/kit";
import { HalFence } from "../core/fence.ts";
import { waitInCall } from "../core/waits.ts";
import { asDevice, asFenceOrNull, type RefArgument as R } from "./arguments.ts";
import { define, defineWaiting, type HalFunction } from "./state.ts";

const OK = 0;
const NO_TIMEOUT = -1;
const STATUS_CODE_MASK = 0x1f;

function join(refs: readonly R[]): HalFence | null {
  for (let index = 0; index < refs.length; index++) asFenceOrNull(refs[index]);
  return HalFence.join(refs as readonly (HalFence | null)[]);
}

/** The program's own time limit is a result that it can act on. Every other failure ends the call, with its cause. */
function awaitWithin(fence: HalFence, milliseconds: number, frame: CallFrame): number | Suspension<number> {
  const { blocking, signal, scope } = frame;
  const deadline = Math.min(frame.deadline, performance.now() + milliseconds);
  const outcomeOf = (error: unknown): number => {
    if (fence.reached() !== false || (error as RtError).code === "CANCELLED") throw error;
    checkLimits(frame);
    return statusNumberOf("DEADLINE_EXCEEDED");
  };
  try {
    const result = waitInCall(fence, { blocking, signal, scope, deadline }, OK);
    return result instanceof Suspension ? new Suspension(result.result.catch(outcomeOf)) : result;
  } catch (error) {
    return outcomeOf(error);
  }
}

export const fenceFunctions: readonly HalFunction[] = [
  define("fence.create", "rI_r", (_s, _f, device: R) => {
    asDevice(device);
    return HalFence.create();
  }),
  define("fence.join", "ICrD_r", (_s, _f, _flags: I64, fences: R[]) => join(fences)),
  define("fence.query", "r_i", (_s, _f, fence: R) => {
    const state = asFenceOrNull(fence)?.reached() ?? true;
    return state === true ? OK : statusNumberOf(state === false ? "DEFERRED" : state.code);
  }),
  define("fence.signal", "r_v", (_s, _f, fence: R) => asFenceOrNull(fence)?.signal()),
  define("fence.fail", "ri_v", (_s, _f, fence: R, code: number) => {
    asFenceOrNull(fence)?.fail(new RtError(statusCodeOf(code & STATUS_CODE_MASK), "the program failed a fence"));
  }),
  defineWaiting("fence.await", "iICrD_i", (_s, frame, milliseconds: number, _flags: I64, fences: R[]) => {
    const fence = join(fences);
    if (!fence) return OK;
    let result: number | Suspension<number> | undefined;
    try {
      result =
        milliseconds === NO_TIMEOUT ? waitInCall(fence, frame, OK) : awaitWithin(fence, milliseconds >>> 0, frame);
      return result instanceof Suspension ? new Suspension(result.result.finally(() => fence.release())) : result;
    } finally {
      if (!(result instanceof Suspension)) fence.release();
    }
  }),
];
