import { nearestNames } from "@rt/base/internal";

/** As in "1 input" and "2 inputs". */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Keeps a long value from burying the message that quotes it. */
export function clip(text: string, length: number = 100): string {
  return text.length > length ? `${text.slice(0, length)}...` : text;
}

/** "; did you mean x?", or nothing where no name is near. */
export function suggestion(wanted: string, names: Iterable<string>, prefix: string = ""): string {
  const [nearest] = nearestNames(wanted, names, 1);
  return nearest === undefined ? "" : `; did you mean ${prefix}${nearest}?`;
}

/** Drops one pair of enclosing quotes: a shell's, or a word processor's. */
export function unquote(text: string): string {
  const pair = text.length >= 2 ? text[0] + text.at(-1) : "";
  return ['""', "''", "“”", "‘’"].includes(pair) ? text.slice(1, -1) : text;
}

/** Columns two spaces apart. `alignment` has an "l" or an "r" for each. */
export function formatTable(given: readonly (readonly string[])[], alignment: string): string {
  // A model's names may hold anything.
  const rows = given.map((row) => row.map((cell) => cell.replace(/\p{Cc}/gu, " ")));
  const widths = [...alignment].map((_, column) => rows.reduce((max, row) => Math.max(max, row[column].length), 0));
  const pad = (cell: string, column: number): string =>
    alignment[column] === "l" ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return rows.map((row) => `${row.map(pad).join("  ").trimEnd()}\n`).join("");
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${units[power]}`;
}

export function formatDuration(seconds: number): string {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(2)} ms` : `${(seconds * 1e6).toFixed(2)} us`;
}
