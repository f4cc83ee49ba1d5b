/** What a module and a call may ask for. docs/vm.md states them. */
export const LIMITS = {
  /** Recursive calls of functions with few registers. A function with many counts as several. */
  callDepth: 10_000,
  /** Arguments, and results, of one function. */
  signatureLength: 16_384,
  globalBytes: 0x1000_0000,
  globalRefs: 0x10_0000,
  listLength: 0x100_0000,
  /** Of a buffer that a program allocates. */
  bufferBytes: 0x8000_0000,
  backtraceFrames: 100,
  /** Nobody can abort a `__deinit`, so it gets a deadline. */
  deinitMilliseconds: 60_000,
} as const;
