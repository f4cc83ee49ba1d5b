/** An object that was made while tracking was on, and never disposed. */
export interface LiveObject {
  readonly type: string;
  /** The stack of the call that made it. */
  readonly madeAt: string;
}

export interface LeakRecord {
  readonly type: string;
  readonly origin: Error;
}

const records = new Set<LeakRecord>();
let tracking = false;

/** Turns tracking on or off. It takes a stack trace for each object, so it is off unless RT_TRACK_LEAKS=1. */
export function trackLeaks(enabled: boolean = true): void {
  tracking = enabled;
  if (!enabled) records.clear();
}

export function liveObjects(): LiveObject[] {
  return [...records].map(({ type, origin }) => ({ type, madeAt: (origin.stack ?? "").replace(/^.*\n/, "") }));
}

/** The live objects as text, grouped by where they were made. Empty where there are none. */
export function leakReport(): string {
  const counts = new Map<string, number>();
  for (const { type, madeAt } of liveObjects()) {
    const entry = `${type} not disposed, made\n${madeAt}\n`;
    counts.set(entry, (counts.get(entry) ?? 0) + 1);
  }
  return [...counts].map(([entry, count]) => `${count} ${entry}`).join("");
}

export function recordCreation(object: object): LeakRecord | undefined {
  if (!tracking) return undefined;
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = Math.max(limit, 30);
  const record = { type: object.constructor.name, origin: new Error() };
  Error.stackTraceLimit = limit;
  // The stack holds its receivers, the tracked object among them, until it is formatted.
  void record.origin.stack;
  records.add(record);
  return record;
}

export function recordDisposal(record: LeakRecord): void {
  records.delete(record);
}

if (process.env.RT_TRACK_LEAKS === "1") {
  trackLeaks();
  process.on("exit", () => process.stderr.write(leakReport()));
}
