import { existsSync, readFileSync } from "node:fs";

export interface Launch {
  readonly device: number;
  readonly kernel: string;
  readonly grid: readonly number[];
  readonly block: readonly number[];
  readonly sharedBytes: number;
  readonly constants: readonly number[];
  /** Of each buffer within its allocation; null for a null pointer. */
  readonly offsets: readonly (number | null)[];
  readonly inGraph: boolean;
}

export interface ExitRecord {
  /** The current device of the thread that ended the process. */
  readonly currentDevice: number;
  /** How often each fault site was passed. */
  readonly calls: Readonly<Record<string, number>>;
}

export interface StandinLog {
  readonly launches: Launch[];
  readonly violations: string[];
  /** The sites of the faults that were injected. */
  readonly faults: string[];
  /** What has been made and not released, by kind. At the end of a process, these are its leaks. */
  readonly live: Record<string, number>;
  /** The most of each kind that was live at once. */
  readonly peak: Record<string, number>;
  exit?: ExitRecord;
}

type Entry =
  | ({ type: "launch" } & Launch)
  | ({ type: "exit" } & ExitRecord)
  | { type: "violation"; message: string }
  | { type: "fault"; site: string }
  | { type: "live"; kind: string; count: number };

/** Reads what one process has logged so far. */
export function readStandinLog(path: string): StandinLog {
  const log: StandinLog = { launches: [], violations: [], faults: [], live: {}, peak: {} };
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
  for (const entry of lines.map((line) => JSON.parse(line) as Entry)) {
    if (entry.type === "launch") log.launches.push(entry);
    else if (entry.type === "exit") log.exit = entry;
    else if (entry.type === "violation") log.violations.push(entry.message);
    else if (entry.type === "fault") log.faults.push(entry.site);
    else if (entry.count === 0) delete log.live[entry.kind];
    else {
      log.live[entry.kind] = entry.count;
      log.peak[entry.kind] = Math.max(entry.count, log.peak[entry.kind] ?? 0);
    }
  }
  return log;
}
