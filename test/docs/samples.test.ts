import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, runProcess } from "../support/run-process.ts";

// A sample that shows what it prints, in a comment after each console.log, is a whole program.
const samples = ["README.md", "docs/api.md"].flatMap((page) =>
  Array.from(readFileSync(join(ROOT, page), "utf8").matchAll(/```ts\n(.*?)```/gs), ([, code], index) => ({
    page,
    index,
    code,
  })),
);

test.each(samples)("sample $index of $page prints what it says", async ({ page, index, code }) => {
  const path = join(ROOT, ".cache/samples", `${page.replace(/\W/g, "-")}-${index}.ts`);
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, code);
  const promised = Array.from(code.matchAll(/console\.log\(.*\); \/\/ (.*)/g), (match) => `${match[1]}\n`);
  const { status, output } = await runProcess([process.execPath, "--import=tsx", path], {
    cwd: ROOT,
    env: { NO_COLOR: "1" },
  });
  expect({ status, output }).toEqual({ status: 0, output: promised.join("") });
  expect(promised).not.toEqual([]);
});
