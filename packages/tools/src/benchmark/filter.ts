import { RtError } from "@rt/base";

/** Google Benchmark's patterns are POSIX's, whose named classes JavaScript lacks. */
const CLASSES: Readonly<Record<string, string | undefined>> = {
  alnum: "A-Za-z0-9",
  alpha: "A-Za-z",
  blank: " \\t",
  cntrl: "\\0-\\x1f\\x7f",
  digit: "0-9",
  graph: "!-~",
  lower: "a-z",
  print: " -~",
  punct: "!-/:-@[-`{-~",
  space: "\\s",
  upper: "A-Z",
  xdigit: "0-9A-Fa-f",
};

/** Whether --benchmark_filter takes a name. */
export function parseFilter(filter: string = ""): (name: string) => boolean {
  const excludes = filter.startsWith("-");
  const source = filter === "all" ? "" : filter.slice(excludes ? 1 : 0);
  try {
    const pattern = new RegExp(source.replace(/\[:([a-z]{5,6}):\]/g, (text, name: string) => CLASSES[name] ?? text));
    return (name) => pattern.test(name) !== excludes;
  } catch (error) {
    throw new RtError("INVALID_ARGUMENT", `--benchmark_filter: ${(error as Error).message}`);
  }
}
