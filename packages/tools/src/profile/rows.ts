// Sums the events of a profile into the rows of a table.
import type { ProfileEvent } from "@rt/hal";

/** What the model itself says of a command. */
export interface CommandInfo {
  /** An ONNX node, or a line of the source. */
  readonly node: string;
  readonly operator?: string;
  /** Of its result. */
  readonly type?: string;
  readonly bytes?: number;
  readonly operations?: number;
}

/** By the `site` of events. */
export type CommandInfos = ReadonlyMap<string | undefined, CommandInfo>;

export interface KernelTime {
  readonly name: string;
  /** How often it was dispatched. */
  readonly calls: number;
  /** Microseconds during which it ran on at least one thread or stream of a device. */
  readonly elapsed: number;
  /** Microseconds, summed over threads and streams. */
  readonly busy: number;
}

export interface Row extends KernelTime {
  /** As `elapsed`, but a moment in which several rows run is divided among them. These add up. */
  readonly own: number;
  /** Undefined unless they are known of every command. */
  readonly bytes: number | undefined;
  readonly operations: number | undefined;
  readonly types: ReadonlySet<string>;
}

/** Up to the first part that ends in a number, as in `/model/layers.3`, and else the first part. */
const layerOf = (node: string): string =>
  /^.*?[./_]\d+(?=\/)/.exec(node)?.[0] ?? /^\/?[^/]+(?=\/)/.exec(node)?.[0] ?? "(no layer)";

export const GROUPINGS = {
  kernel: () => undefined,
  node: ({ node }) => node,
  operator: ({ operator }) => operator,
  layer: ({ node, operator }) => operator && layerOf(node),
} satisfies Record<string, (info: CommandInfo) => string | undefined> as Record<
  Grouping,
  (info: CommandInfo) => string | undefined
>;

export type Grouping = "kernel" | "node" | "operator" | "layer";

/** For each event, its share of the time, where each moment is divided among the events that run in it. */
function ownTimes(events: readonly ProfileEvent[]): number[] {
  const edges = events
    .flatMap(({ start, end }, index) => [
      [start, 1, index],
      [end, -1, index],
    ])
    .sort((a, b) => a[0] - b[0]);
  const own = events.map(() => 0);
  let [running, last, clock] = [0, 0, 0];
  for (const [time, change, index] of edges) {
    if (running > 0) clock += (time - last) / running;
    own[index] -= change * clock;
    [running, last] = [running + change, time];
  }
  return own;
}

const plus = (a: number | undefined, b: number | undefined): number | undefined =>
  a === undefined || b === undefined ? undefined : a + b;

/** Slowest first. A command that the model does not name goes by its kernel. */
export function profileRows(
  all: readonly ProfileEvent[],
  grouping: Grouping = "kernel",
  infos: CommandInfos = new Map(),
): Row[] {
  const events = all.filter(({ kind }) => kind === "kernel").sort((a, b) => a.start - b.start);
  const own = ownTimes(events);
  const rows = new Map<string, { -readonly [Key in keyof Row]: Row[Key] } & { types: Set<string> }>();
  const [counted, latestEnds] = [new Set<string>(), new Map<string, number>()];
  events.forEach(({ name: kernel, site, command, device, start, end, bytes }, index) => {
    const info = infos.get(site);
    const name = (info && GROUPINGS[grouping](info)) || kernel;
    const row = rows.get(name) ?? {
      name,
      calls: 0,
      elapsed: 0,
      busy: 0,
      own: 0,
      bytes: 0,
      operations: 0,
      types: new Set<string>(),
    };
    const latestEnd = latestEnds.get(`${device} ${name}`) ?? -Infinity;
    // The threads that share a command each have an event.
    if (command === undefined ? start >= latestEnd : !counted.has(command)) {
      if (command !== undefined) counted.add(command);
      row.calls++;
      row.bytes = plus(row.bytes, bytes ?? info?.bytes);
      row.operations = plus(row.operations, bytes === undefined && info ? (info.operations ?? 0) : 0);
      if (info?.type) row.types.add(info.type);
    }
    row.elapsed += Math.max(end - Math.max(start, latestEnd), 0);
    row.busy += end - start;
    row.own += own[index];
    rows.set(name, row);
    latestEnds.set(`${device} ${name}`, Math.max(end, latestEnd));
  });
  return [...rows.values()].sort((a, b) => b.elapsed - a.elapsed);
}

/** The time of each kernel in a profile, slowest first. */
export function kernelTimes(events: readonly ProfileEvent[]): KernelTime[] {
  return profileRows(events).map(({ name, calls, elapsed, busy }) => ({ name, calls, elapsed, busy }));
}

/** Microseconds during which at least one event of these kinds ran. */
export function timeOf(events: readonly ProfileEvent[], ...kinds: ProfileEvent["kind"][]): number {
  return ownTimes(events.filter(({ kind }) => kinds.includes(kind))).reduce((sum, each) => sum + each, 0);
}
