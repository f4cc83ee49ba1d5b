import { type HalFence, waitAsync, waitSync } from "@rt/hal/internal";
import type { CallFrame } from "@rt/vm/kit";
import { step, type Steps } from "../steps.ts";

export function waitFor(fence: HalFence, frame: CallFrame): Steps {
  return step(
    () => waitSync(fence, frame),
    () => waitAsync(fence, frame),
  );
}
