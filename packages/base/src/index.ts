export { type CompiledSource, OwnedBytes } from "./bytes.ts";
export { type BacktraceFrame, type ErrorDetails, RtError, type RtErrorOptions, type StatusCode } from "./errors.ts";
export { leakReport, type LiveObject, liveObjects, trackLeaks } from "./leaks.ts";
export { type MemoryStatistics, memoryStatistics } from "./native.ts";
export { Resource } from "./resource.ts";
