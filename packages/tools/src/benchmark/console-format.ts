import { formatGeneral, formatScientific } from "../values/printf.ts";
import { type Row, rowName } from "./rows.ts";

export interface ConsoleStyle {
  readonly nameWidth: number;
  readonly tabular: boolean;
  readonly color: boolean;
}

const COLORS = { red: 31, green: 32, yellow: 33, cyan: 36 };

function formatTime(time: number): string {
  if (time > 9_999_999_999) return formatScientific(time, 4);
  const decimals = [1, 10, 100].filter((bound) => time < bound).length;
  return time.toFixed(decimals).padStart(10);
}

/** As in 29.7019k. */
function withPrefix(value: number): string {
  let [scaled, power] = [value, 0];
  if (value > 999) for (; scaled > 999 && power < 8; power++) scaled /= 1000;
  else if (value > 0 && value < 0.01) for (; scaled < 1 && power > -8; power--) scaled *= 1000;
  return formatGeneral(scaled) + "yzafpnum kMGTPEZY"[power + 8].trim();
}

function formatCounters({ counters, aggregate }: Row, tabular: boolean): string {
  const cells = Object.entries(counters).map(([name, value]) => {
    const rate = name.endsWith("_per_second") ? "/s" : "";
    const text = aggregate === "cv" ? `${(100 * value).toFixed(2)}%` : withPrefix(value) + rate;
    return tabular ? ` ${text.padStart(Math.max(10, name.length))}` : ` ${name}=${text}`;
  });
  return cells.join("");
}

function formatHeader({ counters }: Row, { nameWidth, tabular }: ConsoleStyle): string {
  const names = Object.keys(counters);
  const extra = tabular ? names.map((name) => name.padStart(10)) : names.slice(0, 1).map(() => "UserCounters...");
  const titles = ["Benchmark".padEnd(nameWidth), "Time".padStart(13), "CPU".padStart(15), "Iterations".padStart(12)];
  const line = [...titles, ...extra].join(" ");
  const rule = "-".repeat(line.length);
  return `${rule}\n${line}\n${rule}\n`;
}

function formatRow(row: Row, { nameWidth, tabular, color }: ConsoleStyle): string {
  const paint = (name: keyof typeof COLORS, text: string): string =>
    color ? `\x1b[0;${COLORS[name]}m${text}\x1b[m` : text;
  const name = paint("green", `${rowName(row).padEnd(nameWidth)} `);
  if (row.error !== undefined) return `${name}${paint("red", `ERROR OCCURRED: '${row.error}'`)}\n`;
  const times = [row.realTime, row.cpuTime].map((time) =>
    row.aggregate === "cv"
      ? `${(100 * time).toFixed(2).padStart(10)} %    `
      : `${formatTime(time)} ${row.unit.padEnd(4)} `,
  );
  const iterations = paint("cyan", String(row.iterations).padStart(10));
  return `${name}${paint("yellow", times.join(""))}${iterations}${formatCounters(row, tabular)}\n`;
}

/** Google Benchmark's table. `previous` is the last row already shown, where the table goes on. */
export function formatConsole(rows: readonly Row[], style: ConsoleStyle, previous?: Row): string {
  const columns = (row: Row): string => (style.tabular ? Object.keys(row.counters).join() : "");
  const lines = rows.map((row, index) => {
    const before = index === 0 ? previous : rows[index - 1];
    return (before && columns(before) === columns(row) ? "" : formatHeader(row, style)) + formatRow(row, style);
  });
  return lines.join("");
}
