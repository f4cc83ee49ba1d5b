import { abortError } from "@rt/base/internal";

/** Where a long step stands. */
export interface Progress {
  /** As in `Compiling model.onnx`. */
  readonly step: string;
  /** Bytes so far and in all, for steps that know them. */
  readonly done?: number;
  readonly total?: number;
  /** The last report of a step, whether or not it succeeded. */
  readonly finished: boolean;
}

/** What every long operation takes. */
export interface WorkOptions {
  readonly signal?: AbortSignal;
  /** By default, long steps show on stderr where that is a terminal. `false` hides them; a function receives them. */
  readonly progress?: false | ((progress: Progress) => void);
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortError(signal);
}

export type Advance = (done: number, total?: number) => void;

const REDRAW_MS = 250;
const CLEAR_LINE = "\r\x1b[K";

function describeProgress({ step, done, total }: Progress, seconds: number): string {
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);
  const amount = done === undefined ? "" : `: ${megabytes(done)}${total ? ` of ${megabytes(total)}` : ""} MB`;
  return `${step}${amount} (${seconds.toFixed(0)} s)`;
}

/** Draws one step on one line. A step that ends before the first redraw shows nothing. */
function terminalDisplay(): (progress: Progress) => void {
  const start = performance.now();
  let latest: Progress;
  let drawn = false;
  const timer = setInterval(() => {
    const line = describeProgress(latest, (performance.now() - start) / 1000);
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1));
    drawn = true;
  }, REDRAW_MS).unref();
  return (progress) => {
    latest = progress;
    if (!progress.finished) return;
    clearInterval(timer);
    if (drawn) process.stderr.write(CLEAR_LINE);
  };
}

export async function runStep<T>(
  step: string,
  options: WorkOptions,
  work: (advance: Advance) => Promise<T>,
): Promise<T> {
  const onTerminal = options.progress === undefined && process.stderr.isTTY && process.env.TERM !== "dumb";
  const report = onTerminal ? terminalDisplay() : options.progress || (() => {});
  report({ step, finished: false });
  try {
    return await work((done, total) => report({ step, done, total, finished: false }));
  } finally {
    report({ step, finished: true });
  }
}
