// `@rt/base/kit`: what the kits for drivers and for VM modules take from this package.
export { loadAddon } from "./addon.ts";
export { checkRange, checkSize, describe, invalidArgument, toRtError } from "./errors.ts";
export { checkLimits, type Limits } from "./limits.ts";
export { baseTable, type External } from "./native.ts";
export { borrow, Handle } from "./resource.ts";
export { Shared } from "./shared.ts";
export { Slot } from "./slot.ts";
export { nextTurn, sliceIsOver } from "./time-slice.ts";
