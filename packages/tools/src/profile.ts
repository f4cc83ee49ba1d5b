import type { ProfileEvent } from "@rt/hal";
import { formatDuration, formatTable } from "./text.ts";

export interface KernelTime {
  readonly name: string;
  /** How often it was dispatched. */
  readonly calls: number;
  /** Microseconds during which it ran on at least one thread or stream of a device. */
  readonly elapsed: number;
  /** Microseconds, summed over threads and streams. */
  readonly busy: number;
}

/** The time of each kernel in a profile, slowest first. */
export function kernelTimes(events: readonly ProfileEvent[]): KernelTime[] {
  const totals = new Map<string, { name: string; calls: number; elapsed: number; busy: number }>();
  // The threads that share a dispatch each have an event, and those overlap.
  const latestEnds = new Map<string, number>();
  for (const { kind, name, device, start, end } of events.toSorted((a, b) => a.start - b.start)) {
    if (kind !== "kernel") continue;
    const total = totals.get(name) ?? { name, calls: 0, elapsed: 0, busy: 0 };
    const latestEnd = latestEnds.get(`${device} ${name}`) ?? -Infinity;
    if (start >= latestEnd) total.calls++;
    total.elapsed += Math.max(end - Math.max(start, latestEnd), 0);
    total.busy += end - start;
    totals.set(name, total);
    latestEnds.set(`${device} ${name}`, Math.max(end, latestEnd));
  }
  return [...totals.values()].sort((a, b) => b.elapsed - a.elapsed);
}

/** A table of the slowest kernels, for a terminal. */
export function formatKernelTable(events: readonly ProfileEvent[], maxRows: number = 15): string {
  const kernels = kernelTimes(events);
  if (kernels.length === 0) return "No kernel ran to its end.\n";
  const total = kernels.reduce((sum, { elapsed }) => sum + elapsed, 0);
  const rows = kernels.slice(0, maxRows).map(({ name, calls, elapsed, busy }) => {
    const times = [elapsed, elapsed / calls, busy].map((microseconds) => formatDuration(microseconds / 1e6));
    return [`${((100 * elapsed) / (total || 1)).toFixed(1)}%`, String(calls), ...times, name];
  });
  const table = formatTable([["share", "calls", "total", "each", "all threads", "kernel"], ...rows], "rrrrrl");
  return kernels.length > maxRows ? `${table}and ${kernels.length - maxRows} more\n` : table;
}

/**
 * A timeline in the Trace Event format, which ui.perfetto.dev opens. The host and each device are a process there.
 * `deviceNames` are in the order in which the devices were opened.
 */
export function formatTrace(events: readonly ProfileEvent[], deviceNames: readonly string[] = []): string {
  const records: object[] = [];
  const origin = events.reduce((earliest, { start }) => Math.min(earliest, start), Infinity);
  const nanoseconds = (microseconds: number): number => Math.round((microseconds - origin) * 1000);
  const tracks = new Map<string, { id: number; end: number }[]>();
  const processes = new Set<number>();
  let trackCount = 0;

  for (const { kind, name, device, lane, ...span } of events.toSorted((a, b) => a.start - b.start)) {
    const [pid, start, end] = [device + 1, nanoseconds(span.start), nanoseconds(span.end)];
    if (!processes.has(device)) {
      const label = device === 0 ? "host" : `device ${device} ${deviceNames[device - 1] ?? ""}`.trim();
      records.push({ ph: "M", name: "process_name", pid, args: { name: label } });
      processes.add(device);
    }
    // Events on one track must not overlap in part, so concurrent ones get tracks of their own.
    const title = { call: "calls", queue: "queue", kernel: `kernels on thread or stream ${lane}` }[kind];
    const siblings = tracks.get(`${pid} ${title}`) ?? [];
    let track = siblings.find((candidate) => candidate.end <= start);
    if (!track) {
      siblings.push((track = { id: 1000 + trackCount++, end }));
      tracks.set(`${pid} ${title}`, siblings);
      records.push({ ph: "M", name: "thread_name", pid, tid: track.id, args: { name: title } });
    }
    track.end = end;
    records.push({ ph: "X", name, cat: kind, pid, tid: track.id, ts: start / 1000, dur: (end - start) / 1000 });
  }
  return `{"displayTimeUnit":"ns","traceEvents":[\n${records.map((record) => JSON.stringify(record)).join(",\n")}\n]}\n`;
}
