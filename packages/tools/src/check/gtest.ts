import { RtError } from "@rt/base";
import type { ForeignFlags } from "../flags/spec.ts";
import { plural } from "../text.ts";

export const GTEST_FLAGS = {
  gtest_filter: {
    type: "string",
    default: "*",
    help: "Patterns for MODULE.FUNCTION, as in a*:b*-*slow*. Those after - exclude.",
  },
  gtest_list_tests: { type: "boolean", help: "Lists the tests and runs none." },
  gtest_repeat: { type: "integer", default: 1, help: "Runs the tests this often, or for ever if it is negative." },
  gtest_fail_fast: { type: "boolean", help: "Stops at the first test that fails." },
  gtest_brief: { type: "boolean", help: "Shows only the tests that fail." },
  gtest_print_time: { type: "boolean", default: true, help: "Shows how long each test took." },
  gtest_also_run_disabled_tests: { type: "boolean", help: "Also runs functions whose names start with DISABLED_." },
  gtest_output: { type: "string", help: "Writes a JUnit report, as in xml:report.xml." },
} as const;

export const FOREIGN_GTEST_FLAGS: readonly ForeignFlags[] = [
  { treatment: "noted", reason: "the output has no colour", defaults: { gtest_color: undefined } },
  {
    treatment: "noted",
    reason: "each test has a fresh context, so their order does not matter",
    defaults: { gtest_shuffle: undefined, gtest_random_seed: undefined },
  },
  {
    treatment: "refused",
    reason: "--gtest_fail_fast stops at a failure",
    defaults: { gtest_break_on_failure: "false", gtest_throw_on_failure: "false" },
  },
];

export interface TestResult {
  readonly name: string;
  /** Its place among the module's exports. */
  readonly ordinal: number;
  readonly milliseconds: number;
  readonly failures: readonly string[];
}

/** GoogleTest's filter: patterns with * and ?, parted by colons, and after a "-" those to leave out. */
export function matchesFilter(name: string, filter: string): boolean {
  const matchesAny = (patterns: string): boolean =>
    patterns.split(":").some((pattern) => {
      const source = pattern
        .replace(/[^\w*?]/g, "\\$&")
        .replaceAll("*", ".*")
        .replaceAll("?", ".");
      return new RegExp(`^${source}$`).test(name);
    });
  const [wanted, ...unwanted] = filter.split("-");
  return matchesAny(wanted || "*") && !unwanted.some(matchesAny);
}

/** The lines of GoogleTest's console, for the one suite that a module is. */
export class ConsoleLines {
  constructor(
    private readonly suite: string,
    private readonly showsTime: boolean,
  ) {}

  start(count: number): string {
    const suiteLine =
      count > 0
        ? `[----------] Global test environment set-up.\n[----------] ${plural(count, "test")} from ${this.suite}\n`
        : "";
    return `[==========] Running ${this.counts(count)}.\n${suiteLine}`;
  }

  testStart(name: string): string {
    return `[ RUN      ] ${this.suite}.${name}\n`;
  }

  testEnd(result: TestResult): string {
    const time = this.time(result.milliseconds, "");
    if (result.failures.length === 0) return `[       OK ] ${this.suite}.${result.name}${time}\n`;
    const failures = result.failures.map((failure) => `${this.suite}.${result.name}: Failure\n${failure}\n\n`);
    return `${failures.join("")}${this.failed(result)}${time}\n`;
  }

  suiteEnd(results: readonly TestResult[]): string {
    if (results.length === 0) return "";
    const line = `[----------] ${plural(results.length, "test")} from ${this.suite}${this.total(results)}\n\n`;
    return `${this.showsTime ? line : ""}[----------] Global test environment tear-down\n`;
  }

  summary(results: readonly TestResult[]): string {
    const failed = results.filter(({ failures }) => failures.length > 0);
    const lines = [
      `[==========] ${this.counts(results.length)} ran.${this.total(results)}`,
      `[  PASSED  ] ${plural(results.length - failed.length, "test")}.`,
    ];
    if (failed.length > 0) {
      lines.push(
        `[  FAILED  ] ${plural(failed.length, "test")}, listed below:`,
        ...failed.map((result) => this.failed(result)),
      );
      lines.push("", `${String(failed.length).padStart(2)} FAILED ${failed.length === 1 ? "TEST" : "TESTS"}`);
    }
    return `${lines.join("\n")}\n`;
  }

  private failed({ name, ordinal }: TestResult): string {
    return `[  FAILED  ] ${this.suite}.${name}, where GetParam() = ${ordinal}`;
  }

  private counts(count: number): string {
    return `${plural(count, "test")} from ${plural(Math.min(count, 1), "test suite")}`;
  }

  private total(results: readonly TestResult[]): string {
    return this.time(
      results.reduce((sum, { milliseconds }) => sum + milliseconds, 0),
      " total",
    );
  }

  private time(milliseconds: number, suffix: string): string {
    return this.showsTime ? ` (${Math.round(milliseconds)} ms${suffix})` : "";
  }
}

/** The file that --gtest_output names. */
export function reportPath(output: string): string {
  const [, format, path] = /^([^:]*):?(.*)$/s.exec(output) as RegExpExecArray;
  if (format !== "xml") throw new RtError("UNIMPLEMENTED", `--gtest_output: expected xml:FILE, but got "${output}"`);
  return path === "" || path.endsWith("/") ? `${path}test_detail.xml` : path;
}

export function formatJUnit(suite: string, results: readonly TestResult[]): string {
  const escape = (text: string): string => text.replace(/[<>&"\n]/g, (character) => `&#${character.charCodeAt(0)};`);
  const cases = results.map(({ name, milliseconds, failures }) => {
    const details = failures.map((failure) => `<failure message="${escape(failure)}"/>`).join("");
    const time = (milliseconds / 1000).toFixed(3);
    return `    <testcase name="${escape(name)}" classname="${escape(suite)}" time="${time}">${details}</testcase>\n`;
  });
  const counts = `tests="${results.length}" failures="${results.filter(({ failures }) => failures.length > 0).length}"`;
  return (
    `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="AllTests" ${counts}>\n` +
    `  <testsuite name="${escape(suite)}" ${counts}>\n${cases.join("")}  </testsuite>\n</testsuites>\n`
  );
}
