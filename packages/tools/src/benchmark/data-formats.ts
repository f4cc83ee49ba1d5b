import { formatGeneral, formatScientific } from "../values/printf.ts";
import { type Row, rowName } from "./rows.ts";

function jsonRow(row: Row): string {
  const quote = (text: string): string => JSON.stringify(text);
  // Floats always have an exponent, so that a typed reader never takes one for an integer.
  const floats = (figures: Readonly<Record<string, number>>): Record<string, string> =>
    Object.fromEntries(Object.entries(figures).map(([key, value]) => [key, formatScientific(value, 16)]));
  const fields = {
    name: quote(rowName(row)),
    family_index: row.familyIndex,
    per_family_instance_index: 0,
    run_name: quote(row.runName),
    run_type: quote(row.aggregate ? "aggregate" : "iteration"),
    repetitions: row.repetitions,
    ...(row.aggregate ? {} : { repetition_index: row.repetitionIndex }),
    threads: 1,
    ...(row.aggregate && {
      aggregate_name: quote(row.aggregate),
      aggregate_unit: quote(row.aggregate === "cv" ? "percentage" : "time"),
    }),
    ...(row.error === undefined ? {} : { error_occurred: true, error_message: quote(row.error) }),
    iterations: row.iterations,
    ...floats({ real_time: row.realTime, cpu_time: row.cpuTime }),
    time_unit: quote(row.unit),
    ...floats({ ...row.counters, ...row.extras }),
  };
  const lines = Object.entries(fields).map(([key, value]) => `      "${key}": ${value}`);
  return `    {\n${lines.join(",\n")}\n    }`;
}

export function formatJson(context: object, rows: readonly Row[]): string {
  const contextText = JSON.stringify(context, undefined, 2).replaceAll("\n", "\n  ");
  return `{\n  "context": ${contextText},\n  "benchmarks": [\n${rows.map(jsonRow).join(",\n")}\n  ]\n}\n`;
}

const CSV_COLUMNS =
  "name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message";

export function formatCsv(rows: readonly Row[]): string {
  const quote = (text: string): string => `"${text.replaceAll('"', '""')}"`;
  const figure = (value: number | undefined): string => (value === undefined ? "" : formatGeneral(value));
  const names = new Set(rows.flatMap(({ counters }) => Object.keys(counters)));
  const others = [...names].filter((name) => name !== "items_per_second");
  const lines = rows.map((row) => {
    const name = quote(rowName(row));
    if (row.error !== undefined) return `${name},,,,,,,,true,${quote(row.error)}`;
    const times = [figure(row.realTime), figure(row.cpuTime), row.aggregate === "cv" ? "" : row.unit];
    const counters = others.map((other) => figure(row.counters[other]));
    return [name, row.iterations, ...times, "", figure(row.counters.items_per_second), "", "", "", ...counters].join();
  });
  return `${[[CSV_COLUMNS, ...others.map(quote)].join(), ...lines].join("\n")}\n`;
}
