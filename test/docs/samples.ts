// The code samples of a page. Where one says what it prints, in a comment after console.log, it must.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/run-process.ts";

export function samplesOf(page: string) {
  const blocks = Array.from(
    readFileSync(join(ROOT, page), "utf8").matchAll(/```[tj]s\n(.*?)```/gs),
    ([, code]) => code,
  );
  // Its samples are the parts of one program.
  return page === "docs/drivers.md" ? [blocks.join("\n")] : blocks;
}

export function promisedBy(code: string) {
  return Array.from(code.matchAll(/console\.log\(.*\); \/\/ (.*)/g), (match) => `${match[1]}\n`).join("");
}
