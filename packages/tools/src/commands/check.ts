import { RtError } from "@rt/base";
import {
  ConsoleLines,
  FOREIGN_GTEST_FLAGS,
  formatJUnit,
  GTEST_FLAGS,
  matchesFilter,
  reportPath,
} from "../check/gtest.ts";
import type { TestResult } from "../check/gtest.ts";
import { checkModule } from "../check/module.ts";
import { formatFailure, reportFailure } from "../failure.ts";
import { saveFile } from "../files.ts";
import { FOREIGN_FLAGS } from "../flags/foreign.ts";
import { formatHelp } from "../flags/help.ts";
import { flagsFromEnvironment, parseFlags } from "../flags/parse.ts";
import type { FlagSpecs, FlagValues } from "../flags/spec.ts";
import { driverFlags } from "../session/devices.ts";
import { entriesOf, type Entry } from "../session/functions.ts";
import { type Session, SESSION_FLAGS, withSession } from "../session/session.ts";
import { note, print } from "../terminal.ts";

const USAGE = `rt check --module=TESTS.vmfb

Runs each export as a test, whose check.expect_* operations must hold. It stands in for iree-check-module.`;

const FLAGS = {
  expect_failure: { type: "boolean", help: "Succeeds only where something fails." },
  ...GTEST_FLAGS,
  ...SESSION_FLAGS,
} as const satisfies FlagSpecs;
const FOREIGN = [...FOREIGN_FLAGS, ...FOREIGN_GTEST_FLAGS];

type Flags = FlagValues<typeof FLAGS>;

function findTests({ main: module }: Session, flags: Flags): Entry[] {
  const entries = entriesOf(module).filter(({ isSpecial }) => !isSpecial);
  const unfit = entries.find(({ inputs, results }) => inputs !== "" || results !== "");
  if (unfit) {
    const found = `"${unfit.name}" has the signature ${module.exports[unfit.ordinal].signature}`;
    throw new RtError("INVALID_ARGUMENT", `expected every export to have no inputs or outputs, but ${found}`);
  }
  return entries
    .filter(({ name }) => flags.gtest_also_run_disabled_tests || !name.startsWith("DISABLED_"))
    .filter(({ name }) => matchesFilter(`${module.name}.${name}`, flags.gtest_filter));
}

/** In a context of its own, so that no test sees the globals of another. */
async function runTest(session: Session, entry: Entry): Promise<TestResult> {
  const failures: string[] = [];
  const start = performance.now();
  try {
    const model = await session.load([checkModule((failure) => failures.push(failure))]);
    try {
      await session.invoke(entry, () => model.callSync(entry.name, []));
    } finally {
      model.dispose();
    }
  } catch (error) {
    failures.push(formatFailure(error).trimEnd());
  }
  return { name: entry.name, ordinal: entry.ordinal, milliseconds: performance.now() - start, failures };
}

async function runRound(session: Session, tests: readonly Entry[], flags: Flags): Promise<TestResult[]> {
  const lines = new ConsoleLines(session.main.name, flags.gtest_print_time);
  const isFull = !flags.gtest_brief;
  const results: TestResult[] = [];
  if (isFull && flags.gtest_filter !== "*") print(`Note: Google Test filter = ${flags.gtest_filter}\n`);
  if (isFull) print(lines.start(tests.length));
  for (const test of tests) {
    if (isFull) print(lines.testStart(test.name));
    const result = await runTest(session, test);
    results.push(result);
    if (isFull || result.failures.length > 0) print(lines.testEnd(result));
    if (flags.gtest_fail_fast && result.failures.length > 0) break;
  }
  print((isFull ? lines.suiteEnd(results) : "") + lines.summary(results));
  return results;
}

async function runSuite(session: Session, flags: Flags): Promise<number> {
  const suite = session.main.name;
  const tests = findTests(session, flags);
  const path = flags.gtest_output ? reportPath(flags.gtest_output) : undefined;
  if (flags.gtest_list_tests) {
    const names = tests.map(({ name, ordinal }) => `  ${name}  # GetParam() = ${ordinal}\n`);
    if (tests.length > 0) print(`${suite}.\n${names.join("")}`);
    return 0;
  }
  if (tests.length === 0) note("there is no test to run");
  let exitCode = 0;
  for (let round = 1; flags.gtest_repeat < 0 || round <= flags.gtest_repeat; round++) {
    if (flags.gtest_repeat !== 1) print(`\nRepeating all tests (iteration ${round}) . . .\n\n`);
    const results = await runRound(session, tests, flags);
    if (path) saveFile(path, [formatJUnit(suite, results)]);
    if (results.some(({ failures }) => failures.length > 0)) exitCode = 1;
    if (exitCode !== 0 && flags.gtest_fail_fast) break;
  }
  return exitCode;
}

export async function main(args: readonly string[]): Promise<number> {
  const commandLine = [...flagsFromEnvironment(FLAGS, "gtest_"), ...args];
  const parsed = parseFlags(commandLine, FLAGS, { foreign: FOREIGN, moreFlags: driverFlags, toleratesUnknown: true });
  if (parsed.help) {
    print(formatHelp(USAGE, { ...FLAGS, ...driverFlags() }, FOREIGN));
    return 0;
  }
  const flags = parsed.values;
  const exitCode = await withSession(parsed, (session) => session.profile(() => runSuite(session, flags))).catch(
    (error: unknown) => {
      reportFailure(error);
      return 1;
    },
  );
  if (!flags.expect_failure) {
    if (exitCode !== 0) print("Test failed\n");
    return exitCode;
  }
  print(exitCode === 0 ? "Test passed but expected failure\n" : "Test failed as expected\n");
  return exitCode === 0 ? 1 : 0;
}
