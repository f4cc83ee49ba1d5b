// The comparison with IREE, as rows of a Markdown table.
import { compare, type Effort, type Figure, ratioOf, type Timing, type Tools, type Workload } from "./measure.ts";

export interface Runtimes {
  readonly rt: Tools;
  readonly iree: Tools;
}

const IREE_TUNING = ["--device_allocator=caching", "--task_worker_spin_us=100"];

export const HEADER =
  "| Work | Device | rt | IREE | IREE's flags | Time, rt / IREE | CPU time, rt / IREE |\n|---|---|---|---|---|---|---|";

export function formatFigure({ median, least, most }: Figure): string {
  const [scale, unit] = median >= 1000 ? [1000, "ms"] : [1, "us"];
  const [a, b, c] = [median, least, most].map((value) => Number((value / scale).toPrecision(3)));
  return `${a} ${unit} (${b} to ${c})`;
}

export function formatRatio(first: Figure, second: Figure): string {
  const { median, least, most } = ratioOf(first, second);
  return `${median.toFixed(2)} (${least.toFixed(2)} to ${most.toFixed(2)})`;
}

export interface Comparison {
  readonly name: string;
  readonly device: string;
  readonly rt: Timing;
  readonly iree: Timing;
  readonly isTuned: boolean;
}

/** IREE gets the better of its defaults and its tuning. */
export function compareWithIree(
  name: string,
  device: string,
  workload: Workload,
  runtimes: Runtimes,
  effort: Effort,
): Comparison {
  const flags = [`--device=${device}`];
  const contenders = [
    { tools: runtimes.rt, flags },
    { tools: runtimes.iree, flags },
    { tools: runtimes.iree, flags: [...flags, ...IREE_TUNING] },
  ];
  const [rt, plain, tuned] = compare(contenders, workload, effort);
  const isTuned = tuned.wall.median < plain.wall.median;
  return { name, device, rt, iree: isTuned ? tuned : plain, isTuned };
}

export function formatRow({ name, device, rt, iree, isTuned }: Comparison): string {
  const ratios = [formatRatio(rt.wall, iree.wall), formatRatio(rt.cpu, iree.cpu)];
  const cells = [name, device, formatFigure(rt.wall), formatFigure(iree.wall), isTuned ? "tuned" : "default"];
  return `| ${[...cells, ...ratios].join(" | ")} |`;
}

export function scalingLine(workload: Workload, tools: Tools, effort: Effort): string {
  const contenders = [1, 2].map((count) => ({
    tools,
    flags: ["--device=local-task", `--task_topology_group_count=${count}`],
  }));
  const [one, two] = compare(contenders, workload, effort).map(({ wall }) => wall);
  const gain = formatRatio(one, two);
  return `${formatFigure(one)} on one thread, ${formatFigure(two)} on two: ${gain} times as fast`;
}
