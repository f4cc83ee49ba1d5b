// Holds the values of one run against those of another, in the order in which they are computed.
import type { HostArray } from "../values/value.ts";
import { brief, formatSummary, numbersOf, summarize } from "./summary.ts";

export type SavedValues = Map<string, HostArray>;

/** The relative L2 distance. A NaN or an infinity must be the same in both, and so must a mask's lowest numbers. */
function distanceOf(actual: HostArray, expected: HostArray): number {
  if (String(actual.shape) !== String(expected.shape)) return Infinity;
  const [a, b] = [actual, expected].map(numbersOf);
  const lowest = [actual, expected].some(({ dtype }) => dtype === "f16") ? -6e4 : -1e38;
  let [apart, size] = [0, 0];
  for (let index = 0; index < b.length; index++) {
    const [x, y] = [a[index], b[index]];
    if ((x < lowest && y < lowest) || (!Number.isFinite(y) && Object.is(x, y))) continue;
    apart += (x - y) ** 2;
    size += y ** 2;
  }
  return apart === 0 ? 0 : Math.sqrt(apart / size) || Infinity;
}

export class Comparison {
  /** Of the first value that is too far off. */
  finding: string | undefined;
  /** Whether anything but the model's inputs was compared. */
  hasComputed: boolean = false;
  private readonly agreed = new Set<string>();
  private worst = { name: "", distance: 0 };

  constructor(
    private readonly expected: SavedValues,
    private readonly tolerance: number,
  ) {}

  /** Returns whether the runs have parted. `label` says what computed the value; an input has none. */
  check(name: string, actual: HostArray, label: string | undefined): boolean {
    const expected = this.expected.get(name);
    if (!expected || this.finding) return this.finding !== undefined;
    this.hasComputed ||= label !== undefined;
    const distance = distanceOf(actual, expected);
    if (distance <= this.tolerance) {
      this.agreed.add(name);
      if (distance > this.worst.distance) this.worst = { name, distance };
      return false;
    }
    this.finding = [
      `They part at ${label ?? `the input ${JSON.stringify(name)}`}, by ${brief(distance)} of the value's size.`,
      `first:  ${formatSummary(summarize(name, actual))}`,
      `second: ${formatSummary(summarize(name, expected))}`,
      `before it: ${this.agreement}`,
    ].join("\n  ");
    return true;
  }

  /** The second run's values that the first did not show. */
  get unmatched(): string[] {
    return [...this.expected.keys()].filter((name) => !this.agreed.has(name));
  }

  get agreement(): string {
    const { name, distance } = this.worst;
    return `${this.agreed.size} values ${distance > 0 ? `agree, within ${brief(distance)} (at ${name})` : "are equal"}`;
  }
}
