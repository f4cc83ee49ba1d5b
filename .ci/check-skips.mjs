// usage: check-skips.mjs REPORT.json [CONDITION...]
// Fails where vitest's report has a skipped test that expected-skips.txt does not allow, always or under a condition.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";

const [report, ...conditions] = process.argv.slice(2);
const allowed = readFileSync(join(import.meta.dirname, "expected-skips.txt"), "utf8")
  .split("\n")
  .map((line) => /^([\w-]+) +(.+)/.exec(line))
  .filter((row) => row && ["always", ...conditions].includes(row[1]))
  .map((row) => new RegExp(row[2]));

const skipped = JSON.parse(readFileSync(report, "utf8")).testResults.flatMap(({ name, assertionResults }) =>
  assertionResults
    .filter(({ status }) => status !== "passed" && status !== "failed")
    .map(({ fullName }) => `${relative(join(import.meta.dirname, ".."), name)} ${fullName}`),
);
const unexpected = skipped.filter((test) => !allowed.some((pattern) => pattern.test(test)));
for (const test of unexpected) console.error(`skipped, but not listed in .ci/expected-skips.txt: ${test}`);
console.log(`${skipped.length} tests were skipped, ${unexpected.length} of them unexpectedly`);
process.exitCode = unexpected.length === 0 ? 0 : 1;
