import type { BufferLifetime, ProfileEvent } from "@rt/hal";
import type { CommandInfos } from "./rows.ts";
import { memoryLevels } from "./table.ts";

/**
 * A timeline in the Trace Event format, which ui.perfetto.dev opens. The host and each device are a process there.
 * `deviceNames` are in the order in which the devices were opened. A profile's `buffers` give each device a track of memory.
 */
export function formatTrace(
  events: readonly ProfileEvent[],
  deviceNames: readonly string[] = [],
  buffers: readonly BufferLifetime[] = [],
): string {
  return formatTimeline(events, deviceNames, buffers, new Map());
}

export function formatTimeline(
  events: readonly ProfileEvent[],
  deviceNames: readonly string[],
  buffers: readonly BufferLifetime[],
  infos: CommandInfos,
): string {
  const records: object[] = [];
  const origin = [...events, ...buffers].reduce((earliest, { start }) => Math.min(earliest, start), Infinity);
  const nanoseconds = (microseconds: number): number => Math.round((microseconds - origin) * 1000);
  const tracks = new Map<string, { id: number; end: number }[]>();
  const processes = new Set<number>();
  let trackCount = 0;

  for (const { kind, name, device, lane, site, bytes, ...span } of events.toSorted((a, b) => a.start - b.start)) {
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
    const info = infos.get(site);
    const args = info ? { kernel: name, ...info, bytes: bytes ?? info.bytes } : bytes && { bytes };
    records.push({
      ph: "X",
      name: info?.node || name,
      cat: kind,
      pid,
      tid: track.id,
      ts: start / 1000,
      dur: (end - start) / 1000,
      args,
    });
  }
  for (const device of new Set(buffers.map((each) => each.device))) {
    for (const [time, bytes] of memoryLevels(buffers.filter((each) => each.device === device))) {
      records.push({ ph: "C", name: "memory", pid: device + 1, ts: nanoseconds(time) / 1000, args: { bytes } });
    }
  }
  return `{"displayTimeUnit":"ns","traceEvents":[\n${records.map((record) => JSON.stringify(record)).join(",\n")}\n]}\n`;
}
