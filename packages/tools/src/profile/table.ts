// A profile for a terminal.
import type { BufferLifetime, ProfileEvent } from "@rt/hal";
import { formatBytes, formatDuration, formatTable, plural } from "../text.ts";
import { type CommandInfos, type Grouping, profileRows, type Row, timeOf } from "./rows.ts";

export const DEFAULT_ROWS = 15;
const MAX_LISTED_BUFFERS = 3;

const duration = (microseconds: number): string => formatDuration(microseconds / 1e6);
const share = (part: number, whole: number): string => `${((100 * part) / (whole || 1)).toFixed(1)}%`;
const total = (rows: readonly Row[], key: "own" | "calls" | "elapsed"): number =>
  rows.reduce((sum, row) => sum + row[key], 0);

/** A table of the slowest kernels, for a terminal. */
export function formatKernelTable(events: readonly ProfileEvent[], maxRows: number = DEFAULT_ROWS): string {
  const kernels = profileRows(events);
  if (kernels.length === 0) return "No kernel ran to its end.\n";
  const whole = total(kernels, "elapsed");
  const rows = kernels
    .slice(0, maxRows)
    .map(({ name, calls, elapsed, busy }) => [
      share(elapsed, whole),
      String(calls),
      ...[elapsed, elapsed / calls, busy].map(duration),
      name,
    ]);
  const table = formatTable([["share", "calls", "total", "each", "all threads", "kernel"], ...rows], "rrrrrl");
  return kernels.length > maxRows ? `${table}and ${kernels.length - maxRows} more\n` : table;
}

/** Its rows add up to the time of the calls. `maxRows` may be Infinity. */
export function formatProfile(
  events: readonly ProfileEvent[],
  grouping: Grouping,
  infos: CommandInfos,
  maxRows: number,
): string {
  const all = profileRows(events, grouping, infos).sort((a, b) => b.own - a.own);
  if (all.length === 0) return "No kernel ran to its end.\n";
  const whole = timeOf(events, "call", "kernel");
  const rows = all
    .slice(0, maxRows)
    .map(({ name, calls, own, busy, bytes, operations, types }) => [
      ...[share(own, whole), String(calls), ...[own, own / calls, busy].map(duration)],
      bytes ? formatBytes(bytes) : "",
      operations ? (operations / own / 1e3).toFixed(1) : "",
      types.size === 1 ? `${name} ${[...types][0]}` : name,
    ]);
  const sum = (time: number, calls: string, name: string): string[] => [
    share(time, whole),
    calls,
    duration(time),
    "",
    "",
    "",
    "",
    name,
  ];
  const rest = all.slice(maxRows);
  if (rest.length > 0)
    rows.push(sum(total(rest, "own"), String(total(rest, "calls")), `${rest.length} more; --profile_rows=0 shows all`));
  rows.push(sum(Math.max(whole - total(all, "own"), 0), "", "between kernels: the host program, and waits"));
  rows.push(sum(whole, String(events.filter(({ kind }) => kind === "call").length), "all calls"));
  return formatTable(
    [["share", "calls", "total", "each", "all threads", "moved", "GFLOP/s", grouping], ...rows],
    "rrrrrrrl",
  );
}

/** The bytes in use on a device after each change, in order. */
export function memoryLevels(buffers: readonly BufferLifetime[]): [time: number, bytes: number][] {
  const changes = buffers
    .flatMap(({ start, end, bytes }) => [
      [start, bytes],
      [end, -bytes],
    ])
    .filter(([time]) => time < Infinity);
  let level = 0;
  return changes.sort((a, b) => a[0] - b[0]).map(([time, change]) => [time, (level += change)]);
}

/** What is alive when the most is, each by the first command that ran after it was made. */
export function formatPeak(
  buffers: readonly BufferLifetime[],
  events: readonly ProfileEvent[],
  infos: CommandInfos,
): string {
  const [time, peak] = memoryLevels(buffers).reduce((best, each) => (each[1] > best[1] ? each : best), [0, 0]);
  if (peak === 0) return "";
  const alive = buffers.filter(({ start, end }) => start <= time && time < end).sort((a, b) => b.bytes - a.bytes);
  const lines = alive.slice(0, MAX_LISTED_BUFFERS).map(({ bytes, start }) => {
    const next = events.find((event) => event.kind === "kernel" && event.start >= start);
    return `  ${formatBytes(bytes)}${next ? `, made before ${infos.get(next.site)?.node || next.name}` : ""}\n`;
  });
  return `Memory peaks at ${formatBytes(peak)} in ${plural(alive.length, "buffer")}, beside weights and inputs:\n${lines.join("")}`;
}
