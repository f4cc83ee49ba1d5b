// For rt's own packages alone.
export { loadAddon } from "./addon.ts";
export { NativeBytes, requireViews } from "./bytes.ts";
export {
  abortError,
  checkArray,
  checkList,
  checkRange,
  checkSize,
  describe,
  invalidArgument,
  statusCodeOf,
  statusNumberOf,
  toRtError,
} from "./errors.ts";
export { draftPath, writeWhole } from "./files.ts";
export {
  checkLimits,
  type Limits,
  limitsOf,
  millisecondsLeft,
  NO_LIMITS,
  timeoutError,
  type WaitOptions,
  waitWithin,
} from "./limits.ts";
export { Mutex } from "./mutex.ts";
export { nearestNames } from "./names.ts";
export { BASE_INCLUDE_FOLDER, baseTable, type External, failAllocations } from "./native.ts";
export { borrow, Handle } from "./resource.ts";
export { Shared } from "./shared.ts";
export { formatCommand } from "./shell.ts";
export { NO_SLOT, Slot } from "./slot.ts";
export { describeContent, sniff } from "./sniff.ts";
export { mustWait, nextTurn, schedule, sliceIsOver } from "./time-slice.ts";
export { inspectAs } from "./inspect.ts";
